"""Lakeload's values, types and error classes against those that record.py took from Spark."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import spark_cases

CASES = spark_cases.read_cases()
ANSWERS = spark_cases.read_answers()


def ask_in_turn(lakeload, statements, names_matter):
    """An error ends the process, and the next one goes on after it."""
    answers = []
    while rest := statements[len(answers) :]:
        script = [f"SET TIME ZONE '{spark_cases.ZONE}'"]
        for number, statement in enumerate(rest):
            script.append(f"SELECT {number} AS number, * FROM ({spark_cases.as_run(statement, names_matter)})")
        done = lakeload.run("--format", "jsonl", input=";\n".join(script))
        assert done.returncode in (0, 1), f"status {done.returncode} after {done.stdout[-200:]} from {rest[0]}"
        rows = [[] for _ in rest]
        for row in map(json.loads, done.stdout.split("\n")[:-1]):
            rows[row["number"]].append((row["type"], row["text"]))
        while done.returncode == 1 and rows and not rows[-1]:
            rows.pop()
        answers += [spark_cases.as_answer(*pair) if pair[1] else [] for pair in zip(rest, rows, strict=False)]
        if done.returncode == 1:
            # Notices may come before it.
            answers.append(done.stderr[re.search(r"^\[[A-Z]", done.stderr, re.MULTILINE).start() :])
    return answers


def ask(lakeload, statements, names_matter=False):
    halves = [statements[::2], statements[1::2]]
    lakeload.sql("SHOW SCHEMAS")
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda half: ask_in_turn(lakeload, half, names_matter), halves)
    return {key: answer for pair in zip(halves, answers, strict=True) for key, answer in zip(*pair, strict=True)}


def error_class(message):
    return re.match(r"\[?(\w+)", message)[1]


def agree(ours, sparks):
    if isinstance(ours, list) or isinstance(sparks, list):
        return ours == sparks
    # Spark gives some errors no class.
    return error_class(ours) != "INTERNAL_ERROR" and error_class(sparks) in ("error", error_class(ours))


@pytest.mark.parametrize("family", CASES)
def test_answers_are_sparks(lakeload, family):
    answers = ask(lakeload, [statement for case in CASES[family] for statement in case], family == "queries")
    wrong = [
        f"{statement}\n    Spark: {ANSWERS[statement]}\n    ours:  {str(ours).splitlines()[0]}"
        for statement, ours in answers.items()
        if not agree(ours, ANSWERS[statement])
    ]
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)


def test_listed_differences_are_as_the_manual_says(lakeload):
    def shown(answer):
        return error_class(answer) if isinstance(answer, str) else answer[1] or "NULL"

    differences = spark_cases.read_differences()
    assert differences
    answers = ask(lakeload, [statement for statement, _, _ in differences])
    assert [(statement, shown(ANSWERS[statement]), shown(answers[statement])) for statement, _, _ in differences] == (
        differences
    )
    assert all(sparks != ours for _, sparks, ours in differences)


def test_each_function_is_listed_and_compared(lakeload):
    operators = {"and", "or", "not", "in", "between", "case", "div"}
    functions = {row["function"] for row in lakeload.sql("SHOW SYSTEM FUNCTIONS")} - operators
    manual = spark_cases.MANUAL.read_text(encoding="utf-8")
    listed = set(re.findall(r"`(\w+)`", manual[manual.index("## Functions") : manual.index("## Differences")]))
    assert listed == functions
    # Spark lacks these, or needs a package for them, so the scripts in tests/sql have them.
    others = {"iff", "getdate", "try_to_date", "getargument", "is_member", "is_account_group_member", "from_avro"}
    others |= {"secret", "try_secret"}
    assert functions - others <= set(re.findall(r"(\w+)\(", " ".join(ANSWERS)))

"""lakeload.spark against the answers that record_programs.py took from PySpark."""

import frame_programs
import pytest
import spark_cases

from lakeload.spark import Window, functions, types


def test_answers_are_pysparks(spark):
    spark.conf.set("spark.sql.session.timeZone", spark_cases.ZONE)
    names = frame_programs.names_for(spark, functions, types, Window)
    recorded = frame_programs.read_answers()
    wrong = []
    for program in frame_programs.read_programs():
        ours, sparks = frame_programs.answer(program, names), recorded[program]
        both_fail = all(isinstance(answer, dict) and "error" in answer for answer in (ours, sparks))
        if ours != sparks and not (both_fail and "UNSUPPORTED_FEATURE" not in ours["error"]):
            wrong.append(f"{program}\n    PySpark: {sparks}\n    ours:    {ours}")
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)

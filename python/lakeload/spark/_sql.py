_MICROS = {"microsecond": 1, "millisecond": 10**3, "second": 10**6, "minute": 60 * 10**6, "hour": 3600 * 10**6}
_MICROS |= {"day": 24 * _MICROS["hour"], "week": 7 * 24 * _MICROS["hour"]}


def interval_micros(text: str) -> int:
    part = rf"\s*(\d{{1,6}}(?:\.\d+)?)\s*({'|'.join(_MICROS)})s?"
    spelled = str(text).lower().strip().removeprefix("interval")
    if not re.fullmatch(f"(?:{part})+", spelled):
        raise PySparkValueError("INVALID_INTERVAL_FORMAT", f"An interval is like '10 seconds', not {text!r}.")
    return sum(round(float(count) * _MICROS[unit]) for count, unit in re.findall(part, spelled))

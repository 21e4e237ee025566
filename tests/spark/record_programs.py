"""Records PySpark's answers to the programs that have none yet. It needs what record.py does."""

import json
import os
import sys

import frame_programs
from pyspark.sql import SparkSession, Window, functions, types
from record import SETTINGS


def main():
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    spark = SparkSession.builder.master("local[1]").config(map=SETTINGS).getOrCreate()
    spark.sparkContext.setLogLevel("OFF")
    names = frame_programs.names_for(spark, functions, types, Window)
    known = frame_programs.read_answers() if frame_programs.ANSWERS.exists() else {}
    pairs = [(each, known.get(each) or frame_programs.answer(each, names)) for each in frame_programs.read_programs()]
    lines = [json.dumps(pair, ensure_ascii=False) + "\n" for pair in pairs]
    frame_programs.ANSWERS.write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()

"""Splink on one CSV file, for bench/duplicates.py. Run it with an interpreter that has `splink` and `pandas`.

There is one configuration for people and one for organizations, each using whichever columns the file has. Both train
without labels. Splink multiplies its comparisons as if they were independent, so the columns that a household or an
office shares all at once are levels of one comparison; taken singly, they make every office one person.

The time covers reading, training, predicting and one clustering, and leaves out Python's start and the imports.
"""

import json
import sys
import time
from typing import NamedTuple

import pandas
import splink.comparison_level_library as level
import splink.comparison_library as compare
from splink import DuckDBAPI, Linker, SettingsCreator, block_on

THRESHOLDS = (0.5, 0.9)

Columns = tuple[str, ...]


class Configuration(NamedTuple):
    #: Columns that are compared on their own.
    alone: Columns
    #: Columns that go together, the most telling first.
    together: list[Columns]
    #: Pairs that agree on these are compared.
    blocks: list[Columns]
    #: Agreements that are rich in duplicates. The first two that a file has train the model.
    training: list[Columns]


PEOPLE = Configuration(
    alone=("first_name", "last_name", "birth_date", "email", "job_title"),
    together=[("street", "phone", "company", "postal_code", "city")],
    blocks=[
        ("first_name", "last_name"),
        ("birth_date",),
        ("email",),
        *(
            (name, other)
            for name in ("first_name", "last_name")
            for other in ("street", "postal_code", "city", "phone")
        ),
    ],
    training=[("first_name", "last_name"), ("birth_date",), ("email",), ("first_name", "city")],
)
ORGANIZATIONS = Configuration(
    alone=("name",),
    together=[("street", "postal_code", "city"), ("phone", "domain")],
    blocks=[
        ("name",),
        ("street_start",),
        *(("name_start", other) for other in ("phone", "domain", "postal_code", "city")),
    ],
    training=[("street_start",), ("name",), ("phone",)],
)


def comparison(column: str):
    if column == "birth_date":
        return compare.DateOfBirthComparison(column, input_is_string=True)
    if column == "email":  # The stock comparison takes colleagues' addresses for near matches.
        return compare.DamerauLevenshteinAtThresholds(column, 2).configure(term_frequency_adjustments=True)
    if column == "job_title":
        return compare.ExactMatch(column).configure(term_frequency_adjustments=True)
    return compare.NameComparison(column)


def joint_comparison(columns: list[str]):
    levels = [level.And(*map(level.NullLevel, columns))]
    for column in columns:
        if column == "street":
            same_number = level.ExactMatchLevel("house_number")
            levels.append(level.And(same_number, level.JaroWinklerLevel(column, 0.8)))
            levels.append(level.JaroWinklerLevel(column, 0.9))
        else:
            levels.append(level.ExactMatchLevel(column, term_frequency_adjustments=True))
    return compare.CustomComparison([*levels, level.ElseLevel()], output_column_name="_".join(columns))


def read(file: str) -> pandas.DataFrame:
    records = pandas.read_csv(file, dtype=str, keep_default_na=False, na_values=[""])
    records = records.rename(columns=lambda column: column.lower().replace(" ", "_"))
    records = records.dropna(axis="columns", how="all").apply(lambda column: column.str.lower())
    if "phone" in records:
        records["phone"] = records["phone"].str.replace(r"\D", "", regex=True).str[-10:]
    if "street" in records:
        records["house_number"] = records["street"].str.extract(r"(\d+)")
        records["street_start"] = records["street"].str[:6]
    if "name" in records:
        records["name"] = records["name"].str.replace(r"[.,]|^the | (inc|llc|ltd|corp|co)\b", "", regex=True)
        records["name_start"] = records["name"].str[:3]
    return records


def trained_linker(records: pandas.DataFrame) -> Linker:
    def present(sets: list[Columns]) -> list[Columns]:
        return [columns for columns in sets if set(columns) <= set(records)]

    configuration = ORGANIZATIONS if "name" in records else PEOPLE
    together = ([column for column in columns if column in records] for columns in configuration.together)
    settings = SettingsCreator(
        link_type="dedupe_only",
        unique_id_column_name="id",
        comparisons=[
            *(comparison(column) for column in configuration.alone if column in records),
            *(joint_comparison(columns) for columns in together if columns),
        ],
        blocking_rules_to_generate_predictions=[block_on(*block) for block in present(configuration.blocks)],
    )
    linker = Linker(DuckDBAPI().register(records), settings, log_level="ERROR")
    first, second, *_ = present(configuration.training)
    linker.training.estimate_probability_two_random_records_match([block_on(*first, *second)], recall=0.5)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=1)
    for block in (first, second):
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(*block))
    return linker


def main(file: str) -> None:
    began, used = time.perf_counter(), time.process_time()
    linker = trained_linker(read(file))
    predictions = linker.inference.predict(threshold_match_probability=min(THRESHOLDS))

    groups, times = {}, {}
    for threshold in THRESHOLDS:
        clustered = linker.clustering.cluster_pairwise_predictions_at_threshold(predictions, threshold)
        members = clustered.as_pandas_dataframe()
        times = times or {"seconds": time.perf_counter() - began, "cpu": time.process_time() - used}
        groups[threshold] = [ids for ids in members.groupby("cluster_id")["id"].agg(list) if len(ids) > 1]
    json.dump(times | {"groups": groups}, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1])

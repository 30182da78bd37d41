"""datacompy's keyed comparison of two Parquet files, printed under the names that ``healthcheck diff`` uses."""

import json
import sys

import datacompy
import polars

comparison = datacompy.PolarsCompare(*map(polars.read_parquet, sys.argv[1:3]), join_columns=["claim_id"])
counts = {
    "only_left": comparison.df1_unq_rows.height,
    "only_right": comparison.df2_unq_rows.height,
    "changed": comparison.intersect_rows.height - comparison.count_matching_rows(),
}
print(json.dumps(counts))

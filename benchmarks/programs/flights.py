"""Ten tables from the flights data, whose file is named by $FLIGHTS."""

import os

import pandas as pd

raw = pd.read_csv(os.environ["FLIGHTS"], parse_dates=["time_hour"])
flown = raw.dropna(subset=["dep_time", "arr_delay"])
timed = flown.assign(speed=flown["distance"] / flown["air_time"] * 60)
routed = timed.assign(route=timed["origin"] + "-" + timed["dest"])
carriers = routed.groupby("carrier", as_index=False).agg(usual_delay=("arr_delay", "mean"))
joined = routed.merge(carriers, on="carrier")
compared = joined.assign(excess=joined["arr_delay"] - joined["usual_delay"])
ordered = compared.sort_values(["route", "time_hour"])
late = ordered[ordered["excess"] > 15]
worst = late.groupby("route")["excess"].agg(["size", "mean"]).nlargest(10, "size")
print(worst.round(1))

"""A pandas report: clean a file of orders, join the shops, and sum by month."""

import numpy as np
import pandas as pd

random = np.random.default_rng(0)
size = 20_000
pd.DataFrame(
    {
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 365, size), unit="D"),
        "shop": random.integers(0, 40, size),
        "item": random.choice(["kettle", "Teapot ", "toaster", "MUG"], size),
        "units": random.choice([1, 2, 3, np.nan], size),
        "price": random.uniform(2, 60, size).round(2),
    }
).to_csv("orders.csv", index=False)

orders = pd.read_csv("orders.csv", parse_dates=["day"])
shops = pd.DataFrame({"shop": range(40), "region": ["north", "south", "east", "west"] * 10})
orders = orders.dropna(subset=["units"]).drop_duplicates()
orders["item"] = orders["item"].str.strip().str.lower()
orders["revenue"] = orders["units"] * orders["price"]
joined = orders.merge(shops, on="shop").query("revenue > 5")
joined["month"] = joined["day"].dt.month
monthly = joined.pivot_table(index="month", columns="region", values="revenue", aggfunc="sum")
best = joined.groupby("item")["revenue"].agg(["sum", "mean"]).sort_values("sum")
monthly.to_csv("monthly.csv")
print(monthly.round())
print(best.round(2))

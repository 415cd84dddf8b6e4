"""The standard library alone: parse a log into records, count them, and load them into SQLite."""

import json
import random
import re
import sqlite3
from collections import Counter

random.seed(0)
with open("access.log", "w") as log:
    for second in range(20_000):
        log.write(f"{second} GET /page/{random.randrange(200)} {random.choice([200, 200, 404, 500])}\n")

pattern = re.compile(r"(?P<second>\d+) GET (?P<path>\S+) (?P<status>\d+)")
with open("access.log") as log:
    requests = [pattern.match(line).groupdict() for line in log]
failures = [request for request in requests if request["status"] != "200"]
by_path = Counter(request["path"] for request in failures)

database = sqlite3.connect(":memory:")
database.execute("CREATE TABLE requests (second, path, status)")
database.executemany("INSERT INTO requests VALUES (:second, :path, :status)", requests)
by_status = dict(database.execute("SELECT status, count(*) FROM requests GROUP BY status"))
print(json.dumps({"worst": by_path.most_common(3), "statuses": by_status}))

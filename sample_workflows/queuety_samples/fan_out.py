"""A for-each over documents, then three parallel branches.

`tokenise` handles three documents at a time. The branches of `analyse`, plain and async, overlap
and merge together. Each group counts as one step of the window. The sleeps stand in for a network.
"""

import asyncio
import re
import time
from collections import Counter
from typing import Any

import queuety

DOCUMENTS = {
    "backups.txt": "Backups run every night. A backup that was never restored is only a hope, so restore one weekly.",
    "caching.txt": "The cache holds each page for an hour. Clear the cache after a deploy, or old pages linger.",
    "deploys.txt": "A deploy goes to one server first. If its errors stay low, the deploy reaches every server.",
    "logging.txt": "Each server ships its logs within a minute. Logs with errors are kept for a year.",
    "on_call.txt": "An alert pages whoever is on call. Every alert links to the logs and to the last deploy.",
    "queues.txt": "Slow work waits in a queue. When the queue grows, add a server before an alert fires.",
}


def list_documents(state: queuety.State) -> dict[str, Any]:
    return {"documents": [{"name": name, "text": text} for name, text in DOCUMENTS.items()]}


def tokenise(state: queuety.State, document: dict[str, str]) -> dict[str, Any]:
    time.sleep(len(document["text"]) / 500)
    words = [word for word in re.findall(r"[a-z]+", document["text"].lower()) if len(word) >= state["min_length"]]
    print(f"{document['name']}: {len(words)} words")
    return {"name": document["name"], "words": words}


def count_words(state: queuety.State) -> dict[str, Any]:
    time.sleep(0.1)
    counts = Counter(word for document in state["tokens"] for word in document["words"])
    return {"top_words": dict(counts.most_common(5))}


def build_index(state: queuety.State) -> dict[str, Any]:
    time.sleep(0.35)
    index: dict[str, list[str]] = {}
    for document in state["tokens"]:
        for word in dict.fromkeys(document["words"]):
            index.setdefault(word, []).append(document["name"])
    return {"index": dict(sorted(index.items()))}


async def measure(state: queuety.State) -> dict[str, Any]:
    await asyncio.sleep(0.2)
    return {"lengths": {document["name"]: len(document["words"]) for document in state["tokens"]}}


def report(state: queuety.State) -> dict[str, Any]:
    return {
        "report": {
            "words": sum(state["lengths"].values()),
            "topics": {word: state["index"][word] for word in state["top_words"]},
        }
    }


workflow = (
    queuety.workflow("fan_out")
    .then(list_documents)
    .for_each("documents", tokenise, "tokens", concurrency=3)
    .parallel([count_words, build_index, measure], name="analyse")
    .then(report)
    .prune_state_after(1)
)

if __name__ == "__main__":
    run = workflow.dispatch({"min_length": 5})
    for topic, names in run.data["report"]["topics"].items():
        print(f"{topic}: {', '.join(names)}")

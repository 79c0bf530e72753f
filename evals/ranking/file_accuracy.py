"""Score the files that `search` returns, through MCP: python -m evals.ranking.file_accuracy QUERIES CORPORA

QUERIES has one JSON object per line: `corpus`, `query`, `relevant` (paths in that corpus) and `category`, which is
"issue" for a bug report. CORPORA has a directory for each corpus, named with `-` for punctuation other than dots.

The score is NDCG@10 by file, with binary gains, over the files of the ten rows that `search(query)` returns.
"""

import argparse
import asyncio
import collections
import json
import math
import re
import statistics
from pathlib import Path

from evals import driver


def read_json_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8-sig").split("\n") if line.strip()]


def compute_ndcg(files, relevant_files):
    ranked_files = list(dict.fromkeys(files))[:10]
    gain = sum(1 / math.log2(rank + 2) for rank, file in enumerate(ranked_files) if file in relevant_files)
    return gain / sum(1 / math.log2(rank + 2) for rank in range(min(len(relevant_files), 10)))


def print_mean(label, scores):
    print(f"{label:40} {len(scores):7} {statistics.mean(scores):8.3f}", flush=True)


async def score_queries(queries, corpora_directory):
    queries_by_corpus = collections.defaultdict(list)
    for query in queries:
        queries_by_corpus[query["corpus"]].append(query)
    scores_by_kind = collections.defaultdict(list)
    print(f"{'':40} {'queries':>7} {'NDCG@10':>8}")
    async with driver.start_server() as client:
        for corpus, corpus_queries in queries_by_corpus.items():
            session = await driver.start_session(client, corpora_directory / re.sub(r"[^A-Za-z0-9.]+", "-", corpus))
            await session.wait_for_index()
            scores = []
            for query in corpus_queries:
                files = await session.evaluate_json(f"[row.file for row in search({query['query']!r})]")
                scores.append(compute_ndcg(files, query["relevant"]))
                scores_by_kind["bug reports" if query["category"] == "issue" else "short queries"].append(scores[-1])
            print_mean(corpus, scores)
            await session.end()
    for kind, scores in scores_by_kind.items():
        print_mean(kind, scores)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("queries", type=Path)
    parser.add_argument("corpora", type=Path)
    arguments = parser.parse_args()
    asyncio.run(score_queries(read_json_lines(arguments.queries), arguments.corpora))

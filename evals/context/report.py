"""Total the measurements, and format them as a table."""

from typing import NamedTuple

APPROACHES = ("raw", "careful", "rlm-tools")


class Cost(NamedTuple):
    calls: int
    request_chars: int
    reply_chars: int
    has_wrong_answer: bool


def sum_costs(cases, approach):
    answers = [case[approach] for case in cases]
    requests = [request for answer in answers for request in answer["requests"]]
    return Cost(
        calls=len(requests),
        request_chars=sum(map(len, requests)),
        reply_chars=sum(answer["reply_chars"] for answer in answers),
        has_wrong_answer=any(answer["missing_facts"] or answer.get("false_claims") for answer in answers),
    )


def count_characters(result, group_title):
    """Return the characters of requests and replies by approach. The server's include its tool schemas."""
    costs = {approach: sum_costs(result["groups"][group_title], approach) for approach in APPROACHES}
    totals = {approach: cost.request_chars + cost.reply_chars for approach, cost in costs.items()}
    totals["rlm-tools"] += result["schema_chars"]
    return totals


def format_table(result):
    lines = [
        f"{result['project']}: {result['files']} files. Characters; ! marks a wrong or incomplete answer.",
        f"{'':24}" + "".join(f"{approach:>25}" for approach in APPROACHES) + "   replies saved",
        f"{'':24}" + f"{'calls':>5}{'code':>8}{'replies':>11} " * len(APPROACHES) + "  against raw",
    ]
    for title, cases in result["groups"].items():
        for kind in dict.fromkeys(case["kind"] for case in cases):
            lines.append(_format_row(kind.replace("_", " "), [case for case in cases if case["kind"] == kind]))
        totals = count_characters(result, title)
        lines += [
            _format_row(f"all {title}", cases),
            f"  With {result['schema_chars']:,} characters of schemas: {totals['rlm-tools']:,} against the careful "
            f"baseline's {totals['careful']:,} ({totals['rlm-tools'] / max(totals['careful'], 1):.0%})\n",
        ]
    return "\n".join(lines)


def _format_row(title, cases):
    costs = {approach: sum_costs(cases, approach) for approach in APPROACHES}
    row = f"{title:24}"
    for cost in costs.values():
        row += f"{cost.calls:5}{cost.request_chars:8,}{cost.reply_chars:11,}{'!' if cost.has_wrong_answer else ' '}"
    return f"{row}{1 - costs['rlm-tools'].reply_chars / max(costs['raw'].reply_chars, 1):9.2%}"

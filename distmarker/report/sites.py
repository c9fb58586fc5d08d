"""A validation's results at each site."""

import math
from collections.abc import Mapping
from typing import Any

from distmarker.report.part import Rows, in_words, method_name, sentences
from distmarker.settings.markers import DEMOGRAPHICS


def by_site(rows: Rows) -> dict[str, Rows]:
    """Each site's rows for the methods on all modalities."""
    sites: dict[str, Rows] = {}
    for row in rows:
        if ":" not in row["method"]:
            sites.setdefault(row["site"], []).append(row)
    return sites


def site_finding(record: Mapping[str, Any], sites: Mapping[str, Rows]) -> str:
    """How the first method varies over the sites that can judge it, and where it beats age and sex."""
    skill, title = ("r2", "R²") if record["settings"].get("target") else ("auc", "AUC")
    first = record["methods"][0]
    skills = [{row["method"]: row.get(skill, math.nan) for row in rows} for rows in sites.values()]
    if not (judged := [site for site in skills if math.isfinite(site.get(first, math.nan))]):
        return "No single site has the scans to judge a method."
    own = [site[first] for site in judged]
    compared = [site[first] > site[DEMOGRAPHICS] for site in judged if DEMOGRAPHICS in site.keys() - {first}]
    return sentences(
        f"The {title} of {method_name(first)} ran from {min(own):.2f} to {max(own):.2f} over the sites that "
        f"can judge it ({len(judged)} of {len(sites)}).",
        compared
        and f"It was above that of {in_words(record['demographics'])} alone (Demographics) at "
        f"{sum(compared)} of them.",
        "One site is a small sample, so read its interval too.",
    )

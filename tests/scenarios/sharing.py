"""Shares out the cases of the suite between its two passes, which keeps it within a CI run.

Both passes run every test. Where one has a case for each user, each pass takes one of the two.
Where it has only one for each sampler, the plain pass takes both, and the sanitized pass one.
"""

import zlib

PASSES = ["plain", "sanitized"]


def belongs_to(chosen, item, siblings):
    """`siblings` are the cases of the same test function."""
    case = getattr(item, "callspec", None)
    values = case.params if case else {}
    samplers = {each.callspec.params["sampler"] for each in siblings if "sampler" in values}
    is_timer = len(samplers) > 1 and values["sampler"] == "timer"
    if values.get("user") in ("as-invoked", "unprivileged"):
        return chosen == PASSES[(values["user"] == "as-invoked") != is_timer]
    if chosen == "plain" or len(samplers) < 2:
        return True
    others = [part for part in case.id.split("-") if part not in samplers]
    return is_timer == bool(zlib.crc32(f"{item.originalname}{others}".encode()) & 1)

"""Ranks the messages that have only some of a query's words."""

import math
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import apsw

from threadrail.search.candidates import Candidate, Scope, candidates_among, newest_docids
from threadrail.search.query import Query
from threadrail_shared.words import Phrase

MAX_WORDS = 12  # the longest
MAX_MATCHES = 5000  # the newest, for each word; a commoner word says little
MIN_STEM_CHARS = 5  # such a word also matches with an ending
PAIR_WEIGHT = 0.7


def words_of(query: Query) -> list[Phrase]:
    words = dict.fromkeys(word for phrase in query.phrases() for word in phrase.words)
    longest = sorted(words, key=len, reverse=True)[:MAX_WORDS]
    return [Phrase([word], len(word) >= MIN_STEM_CHARS) for word in words if word in longest]


def best_partial_matches(connection: apsw.Connection, query: Query, scope: Scope, count: int) -> list[Candidate]:
    """Rare words count most, and so do two that stand together as in the query. Filters and exclusions hold."""
    words = words_of(query)
    if len(words) < 2:
        return []
    filters = [phrase for phrase in query.wanted if phrase not in query.phrases()]
    pairs = [Phrase([*first.words, *second.words]) for first, second in pairwise(words)]
    scores: Counter[int] = Counter()
    for phrase in words + pairs:
        docids = newest_docids(connection, replace(query, wanted=[phrase, *filters]), scope, MAX_MATCHES)
        weight = math.log(2 * MAX_MATCHES / (len(docids) + 1)) * (PAIR_WEIGHT if phrase in pairs else 1)
        scores.update(dict.fromkeys(docids, round(100 * weight)))
    return candidates_among(connection, query, scope, [docid for docid, _ in scores.most_common()], count)

"""Learning, with no labels, how many duplicates a workspace has and how they differ (expectation maximisation)."""

import numpy as np

from onefold.duplicates.engine.arrays import Flags, Floats, Ints
from onefold.duplicates.engine.pairs import Evidence, Pairs, at_any
from onefold.duplicates.engine.table import Table
from onefold.duplicates.matching.fields import Field, Kin, Level
from onefold.duplicates.matching.model import DUPLICATE_RATE, DUPLICATES, Model

MAX_ROUNDS = 50
#: Learning stops when no rate moves by more than this share in a round.
CONVERGED = 0.005
SAMPLE = 20_000
#: The priors count for as much as this many observed pairs of duplicates, and this many records.
PRIOR_PAIRS, PRIOR_RECORDS = 50, 200
#: The rate of each kind of kin never falls below this share of its prior, even in a workspace that shows none.
LEAST_KIN = 0.05
#: How much more often one field may be wrongly entered than another.
ENTRY_ERROR_SPREAD = 12
#: From this rate (five records a person), duplicates so outnumber twins that twins cannot mislead the learning.
MOSTLY_COPIES = 2
#: They must also be this many times as many as housemates, among whom the twins are.
FEW_HOUSEMATES = 10
#: If they are not, this share of the copies may still differ as twins do, since typos in two copies add up.
AMONG_COPIES = 0.015
#: Twins and the like are not believed if they are this many times the other housemates, and this many pairs more.
IMPLAUSIBLE, BY_CHANCE = 2, 5
#: Unless anchored pairs show more, a name level's rate among duplicates is at most this share of its rate among kin.
UNPROVEN = 0.75


def sample_of(pairs: int) -> Ints:
    """The positions of the pairs to learn from."""
    return np.linspace(0, pairs, min(pairs, SAMPLE), endpoint=False, dtype=np.int64)


def learn(table: Table, sample: Pairs, pairs: int, model: Model) -> Model:
    """Scores a sample of so many `pairs`, fits the model to those scores, and repeats until the rates stop changing."""
    stands_for = pairs / max(len(sample), 1)
    evidence = Evidence(table, sample)
    anchored = at_any(table, sample, table.profile.anchors)
    entry_error = at_any(table, sample, table.profile.entry_errors + table.profile.entry_errors_or_kin)
    for _ in range(MAX_ROUNDS):
        ratios = evidence.ratios(model)
        weights = model.explanations(table.profile, ratios, evidence.crowd, evidence.doubt(model))
        scale = np.full(len(sample), stands_for) / sum(weights.values())
        judged = {relation: weight * scale for relation, weight in weights.items()}
        rates = _rates(table, model.records, judged, evidence.crowd)
        duplicates = judged[DUPLICATES]
        if implausible := _implausible_kin(table, judged, evidence.crowd):
            duplicates = duplicates + entry_error * sum(judged[kin.name] for kin in implausible)
            rates |= {kin.name: min(rates[kin.name], kin.rate) for kin in implausible}
        levels = model.levels | _levels(evidence, duplicates, anchored)
        if not _is_mostly_copies(table, rates):
            _limit_by_entry_errors(table, levels, AMONG_COPIES if rates[DUPLICATES] >= MOSTLY_COPIES else 0)
        shares = {kin.name: _shares(kin, model, evidence, ratios, judged[kin.name]) for kin in table.profile.kin}
        before, model = model, Model(model.records, rates, levels, shares)
        if all(abs(rate / before.rates[relation] - 1) < CONVERGED for relation, rate in model.rates.items()):
            break
    return model


def _rates(table: Table, records: int, judged: dict[str, Floats], crowd: Floats) -> dict[str, float]:
    def rate(pairs: Floats, prior: float) -> float:
        return (float(pairs.sum()) + prior * PRIOR_RECORDS) / (records + PRIOR_RECORDS)

    rates = {DUPLICATES: rate(judged[DUPLICATES], DUPLICATE_RATE)}
    copies = 1 + 2 * rates[DUPLICATES]
    for kin in table.profile.kin:
        prior = kin.rate * copies  # Two relatives with three records each make nine pairs.
        seen = rate(judged[kin.name] / crowd if kin.crowds else judged[kin.name], prior)
        most = prior + rates[kin.among] if kin.among else seen
        rates[kin.name] = max(min(seen, most), LEAST_KIN * prior)
    return rates


def _implausible_kin(table: Table, judged: dict[str, Floats], crowd: Floats) -> list[Kin]:
    """Twins and the like, if the workspace seems to have more of them than of spouses and other housemates.

    No population does. Such pairs are rather duplicates in which a whole value was entered wrongly.
    """
    narrow = [(kin, kin.among) for kin in table.profile.kin if kin.among]
    seeming = sum(judged[kin.name].sum() for kin, _ in narrow)
    return [kin for kin, wider in narrow if seeming > IMPLAUSIBLE * (judged[wider] / crowd).sum() + BY_CHANCE]


def _is_mostly_copies(table: Table, rates: dict[str, float]) -> bool:
    housemates = max((rates[kin.among] for kin in table.profile.kin if kin.among), default=0)
    return rates[DUPLICATES] >= max(MOSTLY_COPIES, FEW_HOUSEMATES * housemates)


def _levels(evidence: Evidence, duplicates: Floats, anchored: Flags) -> dict[str, list[float]]:
    """How often duplicates compare at each level of each field.

    The rates at which names differ are learned only from anchored pairs (see `Profile.anchors`). Otherwise a list of
    couples with no birth dates would teach the model that duplicates often have different first names.
    """
    levels = {}
    for column, seen in zip(evidence.table.columns, evidence.levels, strict=True):
        field = column.field
        shares = _level_shares(field, seen, duplicates)
        if field is evidence.table.profile.name:
            each = zip(field.levels, shares, _level_shares(field, seen, duplicates * anchored), strict=True)
            shares = [min(share, max(shown, _unproven(level))) for level, share, shown in each]
        levels[field.name] = shares
    return levels


def _unproven(level: Level) -> float:
    """How common among duplicates a level of the name may become where no anchored pairs show it."""
    if level.review:
        return 0
    return UNPROVEN * level.among_kin if level.among_kin else 1


def _level_shares(field: Field, seen: Ints, duplicates: Floats) -> list[float]:
    counts = np.bincount(seen, duplicates, len(field.levels) + 1)[1:]
    priors = np.array([level.prior for level in field.levels])
    # One pair is subtracted, so that a single odd pair cannot raise its own score.
    shares = (np.maximum(counts - 1, 0) + PRIOR_PAIRS * priors) / (counts.sum() + PRIOR_PAIRS)
    return [
        min(max(float(share), level.least), level.ceiling) for share, level in zip(shares, field.levels, strict=True)
    ]


def _shares(kin: Kin, model: Model, evidence: Evidence, ratios: dict[str, Floats], judged: Floats) -> dict[str, float]:
    """Learns how often these kin share each field. If all tenants share a switchboard, a phone then proves little."""
    shares = dict(model.shares[kin.name])
    for column, seen in zip(evidence.table.columns, evidence.levels, strict=True):
        if (name := column.field.name) in kin.learned:
            compared, as_duplicates = judged * (seen > 0), shares[name] * ratios[name]
            sharing = (compared * as_duplicates / (as_duplicates + 1 - shares[name])).sum()
            shares[name] = float((sharing + PRIOR_PAIRS * kin.shares[name]) / (compared.sum() + PRIOR_PAIRS))
    return shares


def _limit_by_entry_errors(table: Table, levels: dict[str, list[float]], least: float) -> None:
    """Limits the rate of differences that relatives have too, by the rate of entry errors in the other fields.

    Without this, a workspace with many twins would learn that duplicates often have different first names.
    """
    all_levels = [
        (levels[column.field.name], index, level)
        for column in table.columns
        for index, level in enumerate(column.field.levels)
    ]
    shown = [shares[index] - level.prior for shares, index, level in all_levels if level in table.profile.entry_errors]
    allowed = max(ENTRY_ERROR_SPREAD * min(shown, default=0), least)
    for shares, index, level in all_levels:
        if level in table.profile.entry_errors_or_kin:
            shares[index] = min(shares[index], level.prior + allowed)

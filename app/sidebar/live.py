"""`tabi-live`: TABI's two factors, with the chance of a join learned from the site's own history."""

from app.arrays import Keys, kernel, long_kernel
from app.influence.graph import Graph
from app.influence.history import DAY, HOUR
from app.sidebar.activity import Activity
from app.sidebar.features import Feature, Matrix, describe_candidates
from app.sidebar.ledger import Workspace
from app.sidebar.network import Network, join_chances
from app.sidebar.shown import ShownLog, fade
from app.sidebar.tabi import best_with_followers
from app.sidebar.terms import Rarity

POOL = 1000
"""The candidates are chosen among this many of the latest eligible threads."""
STRONGEST_EDGES = 32

REASON_CODES = ("peers", "topic", "unanswered", "busy", "your_forum", "today", "active")


@long_kernel
def rank_live(
    activity: Activity,
    workspace: Workspace,
    graph: Graph,
    network: Network,
    rarity: Rarity,
    shown: ShownLog,
    member: int,
    opened: Keys,
    pool: Keys,
    now: float,
    real_now: float,
    size: int,
) -> list[tuple[int, float, int]]:
    """The best threads, each with its score and the position of its reason in REASON_CODES."""
    threads, features = describe_candidates(activity, workspace, rarity, member, pool, now)
    chances = join_chances(network, features)
    fade(shown, member, opened, threads, chances)
    best, scores = best_with_followers(
        activity, graph, workspace.slots, member, threads, chances, size, STRONGEST_EDGES
    )
    return [
        (threads[at], scores[place], _reason(activity, threads[at], real_now, features, at))
        for place, at in enumerate(best)
    ]


@kernel
def _reason(activity: Activity, key: int, real_now: float, x: Matrix, at: int) -> int:
    """The first that is true. A personal one must also set the thread apart from most candidates."""
    thread, participants = activity.threads[key], activity.participants.spans[key].length
    truths = (
        _stands_out(x, Feature.TIES, at, 0.0),
        _stands_out(x, Feature.TITLE_MATCH, at, 2.0),
        thread.posts == 1,
        thread.posts >= 4 and participants > 1 and real_now - thread.third_post_at <= 3 * HOUR,
        _stands_out(x, Feature.FORUM_SHARE, at, 1.0),
        real_now - thread.started_at <= DAY,
        True,
    )
    return truths.index(True)


@kernel
def _stands_out(x: Matrix, feature: Feature, at: int, floor: float) -> bool:
    lower = 0
    for other in range(x.shape[1]):
        lower += x[feature.value, other] < x[feature.value, at]
    return bool(x[feature.value, at] > floor) and 2 * lower >= x.shape[1] - 1

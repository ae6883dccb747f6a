"""threadlift evaluate."""

from typing import Annotated, Any

from typer import Option

from app.charts.files import check_chart_path, save_charts
from app.charts.jobs import evaluation_charts
from app.cli.terminal import AsJson, ChartFile, choose, open_database, print_json, print_table, progress_bars, say
from app.sidebar.algorithms import EVALUATED, EVALUATED_JOINS


def evaluate(
    algorithms: Annotated[list[str] | None, Option("--algorithm", help="Only this algorithm. Repeatable.")] = None,
    forum: Annotated[str | None, Option(help="Replay this forum alone.")] = None,
    joins: Annotated[int, Option(min=1, help="The most joins to replay, spread evenly.")] = EVALUATED_JOINS,
    chart: ChartFile = None,
    as_json: AsJson = False,
) -> None:
    """Replay the last fifth of the posts, to see how often each algorithm had the thread that a member joined next."""
    from app.jobs import evaluate as job
    from app.settings import load_settings

    names = choose("--algorithm", algorithms, EVALUATED)
    check_chart_path(chart)
    with open_database() as database, progress_bars() as progress:
        days = load_settings().window_days
        result = job.evaluate(database, names, forum=forum, joins=joins, window_days=days, progress=progress)
    save_charts(evaluation_charts(result), chart)
    if as_json:
        print_json(result)
    else:
        _print_tables(result)


def _print_tables(result: dict[str, Any]) -> None:
    algorithms = result["algorithms"].items()
    for part, heading in (
        ("all", f"All {result['joins']:,} joins"),
        ("buried", f"The {result['buried_joins']:,} buried joins, whose thread was not among the 20 latest"),
    ):
        say(f"{heading}: hit rate at {result['size']}, with 95% intervals")
        print_table(
            ["Algorithm", "All members", "New members", "Established"],
            [[name, *map(_rate, (row[part], row[part]["new"], row[part]["established"]))] for name, row in algorithms],
        )
        say("")
    say("Exposure: a lower Gini coefficient is a more even spread over threads")
    print_table(["Algorithm", "Threads shown", "Gini"], [[name, *_spread(row["exposure"])] for name, row in algorithms])
    say("")
    say(f"tabi-live's candidates held {result['candidate_share']:.1%} of the joined threads.")
    say(result["caveat"])


def _rate(rates: dict[str, Any]) -> str:
    if not rates["joins"]:
        return "no joins"
    low, high = rates["ci95"]
    return f"{rates['hit_rate']:5.1%} ({100 * low:.1f} to {100 * high:.1f})"


def _spread(exposure: dict[str, Any]) -> list[str]:
    gini = "" if exposure["gini"] is None else f"{exposure['gini']:.2f}"
    return [f"{exposure['threads_shown']:,} ({exposure['share_of_threads']:.0%})", gini]

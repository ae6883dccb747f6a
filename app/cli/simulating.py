"""threadlift simulate."""

from typing import Annotated, Any

from typer import Option

from app.charts.files import check_chart_path, save_charts
from app.charts.jobs import simulation_charts
from app.cli.terminal import (
    AsJson,
    ChartFile,
    note,
    open_database,
    optional,
    print_json,
    print_table,
    progress_bars,
    say,
    validated,
)
from app.errors import UserError


def simulate(
    experiment: Annotated[str | None, optional("One of the paper's: threads, visits or slots.")] = None,
    algorithms: Annotated[
        list[str] | None,
        Option("--algorithm", help="none, random, rpa, teabif or tabi. Repeatable.", show_default="all but rpa"),
    ] = None,
    model: Annotated[int | None, optional("The model's version.", "the active one")] = None,
    forum: Annotated[str | None, optional("The forum that the threads are in.", "the busiest")] = None,
    threads: Annotated[int | None, optional("How many threads.", 40)] = None,
    sidebar_size: Annotated[int | None, optional("Threads in each sidebar.", 5)] = None,
    slot: Annotated[int | None, optional("The time slot in which sidebars are shown.", 2)] = None,
    slots: Annotated[int | None, optional("How many time slots a thread lives.", 15)] = None,
    boost: Annotated[float | None, optional("The chance of a visit to a thread in the sidebar.", 0.8)] = None,
    visits: Annotated[
        str | None, optional("fitted, power_law, constant, a chance, or 0.3,0.2,… by slot.", "fitted")
    ] = None,
    first_visit: Annotated[float | None, optional("The first slot's chance of a visit, under fitted.", 0.1)] = None,
    reading: Annotated[str | None, optional("When a post can be read: next_slot or same_slot.", "next_slot")] = None,
    groups: Annotated[int | None, optional("Draws of the threads' first participants.", 500)] = None,
    runs: Annotated[int | None, optional("Futures for each group.", 1000)] = None,
    rpa_samples: Annotated[int | None, optional("Futures behind each of RPA's estimates.", 100)] = None,
    rpa_groups: Annotated[int | None, optional("Groups that RPA takes part in.", 50)] = None,
    seed: Annotated[int | None, optional("The same seed gives the same result.", 0)] = None,
    calibrate: Annotated[bool, Option(help="Refit the weights to allow for threads that members never visit.")] = True,
    chart: ChartFile = None,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
    as_json: AsJson = False,
) -> None:
    """Estimate what each way of filling sidebars would add, under the TABI paper's posting model."""
    given = {**locals(), "visits": visits.split(",") if visits and "," in visits else visits}

    from app.jobs import simulate as job
    from app.simulation.parameters import Simulation
    from app.simulation.results import result_table

    if as_csv and as_json:
        raise UserError("Give either --csv or --json.")
    simulation = validated(Simulation, {name: given[name] for name in Simulation.model_fields})
    check_chart_path(chart)
    with open_database() as database, progress_bars() as progress:
        result = job.simulate(database, simulation, progress)
    save_charts(simulation_charts(result), chart)
    if not any(row["participants"] for row in result["algorithms"].values()):
        note("No thread ever began. A graph needs weights for the virtual user, in rows with an empty source.")
    if as_json:
        print_json(result)
    elif as_csv:
        print(result_table(result).write_csv(), end="")
    else:
        _print_tables(result)


def _print_tables(result: dict[str, Any]) -> None:
    say("Model {model}, forum {forum}: {members:,} members and {edges:,} edges.".format_map(result))
    scope = "paired for differences" if result["groups"] > 1 else "which hold only for this one group's beginnings"
    say(f"Groups: {result['groups']:,}. Runs in each: {result['runs']:,}. 95% intervals, {scope}.")
    for setting in result["settings"]:
        say("")
        say(f"{setting['threads']} threads, sidebars in slot {setting['slot']}, visits {setting['visits']}")
        bound = {"upper bound": setting["upper_bound"]} if setting["upper_bound"] else {}
        print_table(
            ["Algorithm", "New participants", "All participants", "Over no sidebar", "TABI's lead"],
            [
                [
                    name,
                    _mean(row["new_participants"], row["ci95"]),
                    f"{row['participants']:.1f}",
                    "" if name == "none" else _difference(row["lift"]),
                    "" if name == "tabi" else _difference(row["tabi_lead"]),
                ]
                for name, row in {**setting["algorithms"], **bound}.items()
            ],
        )


def _mean(value: float, interval: list[float] | None) -> str:
    return f"{value:z.2f}" + (f" ± {interval[1] - value:.2f}" if interval else "")


def _difference(difference: dict[str, Any] | None) -> str:
    if difference is None:
        return ""
    percent = "" if difference["percent"] is None else f" ({difference['percent']:+z.1f}%)"
    return _mean(difference["participants"], difference["ci95"]) + percent

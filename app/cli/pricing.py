"""threadlift tisa and influencers."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from app.charts.files import check_chart_path, save_charts
from app.charts.pricing import history_charts, policy_charts
from app.cli.importing import DateFormat, Encoding, Maps, print_rejections, split_maps
from app.cli.terminal import AsJson, ChartFile, open_database, optional, print_json, print_table, say, validated

influencers = Typer(help="Manage the members who take sponsored posts.", no_args_is_help=True)


def tisa(
    user: Annotated[str | None, optional("An enrolled member, whose data fills in the rest.")] = None,
    value: Annotated[
        list[float] | None, optional("An ad's most earnings a period, per 1000 followers. Repeatable.", 10)
    ] = None,
    audience: Annotated[float | None, optional("Followers today.")] = None,
    posts_per_period: Annotated[int | None, optional("All the influencer's posts.", 10)] = None,
    period: Annotated[str | None, optional("day or week.", "week for a --user, else day")] = None,
    growth: Annotated[float | None, optional("Followers gained a period.", 0)] = None,
    decay: Annotated[float | None, optional("The share of followers lost a period without ads.", 0)] = None,
    churn: Annotated[float | None, optional("The share of followers lost per ad.", 0.002)] = None,
    noise: Annotated[float | None, optional("The standard deviation of a period's change in followers.", 0)] = None,
    discount: Annotated[float | None, optional("Today's worth of 1 paid next period.", "0.95 a day")] = None,
    influencer_share: Annotated[float | None, optional("The influencer's part of the joint gain.", 0.5)] = None,
    annoyance_cost: Annotated[float | None, optional("The loss when followers are fed up, per 1000.", 50)] = None,
    annoyance_midpoint: Annotated[
        float | None, optional("The share of ads where annoyance rises fastest.", 0.7)
    ] = None,
    annoyance_width: Annotated[float | None, optional("How gradually it rises.", 0.1)] = None,
    price_floor: Annotated[float | None, optional("Per post per 1000 followers, for posted and nash.")] = None,
    price_cap: Annotated[float | None, optional("Per post per 1000 followers.")] = None,
    concept: Annotated[str | None, optional("bargain, posted or nash.", "bargain")] = None,
    payoff: Annotated[str | None, optional("reach or exposure.", "reach")] = None,
    preset: Annotated[str | None, optional("paper takes the defaults from the TiSA paper.")] = None,
    solver: Annotated[str | None, optional("exact, or the paper's learning.", "exact")] = None,
    sweeps: Annotated[int | None, optional("How long learning runs.", 2000)] = None,
    step_exponent: Annotated[float | None, optional("Its step size is t to the minus this.", 0.5)] = None,
    horizon: Annotated[int | None, optional("How many periods a posted deal lasts.")] = None,
    forecast_periods: Annotated[int | None, optional("How many periods to forecast.", 12)] = None,
    currency: Annotated[str | None, optional("Only a label.", "the site's")] = None,
    chart: ChartFile = None,
    as_json: AsJson = False,
) -> None:
    """Quote how many sponsored posts to buy from an influencer, and at what price."""
    given = dict(locals())

    from app.settings import load_settings
    from app.tisa import quotes
    from app.tisa.requests import PolicyQuery
    from app.tisa.settling import settle

    request = validated(PolicyQuery, {name: given[name] for name in PolicyQuery.model_fields}).to_request()
    check_chart_path(chart)
    member = None
    if request.user:
        from app.store.influencers import find_influencer

        with open_database() as database, database.read() as connection:
            member = find_influencer(connection, request.user)
    setup = settle(request, member)
    quotes.check(request, setup)
    quote = quotes.quote(request, setup, member, load_settings().currency)
    if chart:
        from app.tisa.figures import policy_figures

        save_charts(policy_charts(policy_figures(request, setup)), chart)
    return print_json(quote) if as_json else _print_quote(dict(quote))


@influencers.command("import")
def import_followers(
    source: Annotated[Path, Argument(help="A row for each member and day: user_id, date, followers, posts, ads.")],
    enrol: Annotated[
        bool, Option("--enrol", help="Enrol the file's members, which shows them to advertisers.")
    ] = False,
    maps: Maps = None,
    date_format: DateFormat = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Load members' daily followers, and estimate their growth and churn."""
    from app.ingest import follower_file
    from app.ingest.post_file import Reading

    with open_database() as database:
        reading = Reading(split_maps(maps), None, date_format, encoding)
        table = follower_file.import_followers(database, source, reading, enrolling=enrol)
    counts = {"accepted": len(table.rows), "rejected": len(table.rejected), "members": table.rows["member"].n_unique()}
    if as_json:
        return print_json(
            {**counts, "reasons": table.rejected.rename({"row": "line"}).to_dicts(), "notes": table.notes}
        )
    say("Imported {accepted:,} days of {members:,} members; {rejected:,} rejected.".format_map(counts))
    print_rejections(table.rejected, table.unit)
    for text in table.notes:
        say(text)
    return None


@influencers.command("list")
def list_influencers(chart: ChartFile = None, as_json: AsJson = False) -> None:
    """List the enrolled members. The chart has the TiSA paper's figures 2 to 5, from their histories."""
    from app.store.influencers import read_histories, read_influencers
    from app.tisa.figures import history_figures

    check_chart_path(chart)
    with open_database() as database, database.read() as connection:
        listed = read_influencers(connection).values()
        if chart:
            save_charts(history_charts(history_figures(read_histories(connection))), chart)
    if as_json:
        return print_json([member.model_dump() for member in listed])
    return print_table(
        ["Member", "Name", "Audience", "From", "Posts a day", "Days of history"],
        [
            [
                one.user,
                one.name,
                f"{one.audience:,.0f}",
                one.audience_source,
                f"{one.posts_per_day:.1f}",
                one.estimate and one.estimate.days,
            ]
            for one in listed
        ],
    )


@influencers.command("top")
def list_by_reach(limit: Annotated[int, Option(min=1, help="How many members.")] = 20, as_json: AsJson = False) -> None:
    """List the members whose posts draw the most others in."""
    from app.store import influencers as store
    from app.store.models import find_model, load_model

    with open_database() as database, database.read() as connection:
        graph = load_model(database, find_model(connection)["version"]).graph
        listed = store.list_by_reach(connection, graph, limit)
    if as_json:
        return print_json(listed)
    return print_table(
        ["Member", "Name", "Members drawn in", "Followers", "Enrolled"],
        [
            [row["user"], row["name"], f"{row['reach']:.2f}", row["followers"], "yes" if row["enrolled"] else ""]
            for row in listed
        ],
    )


def _print_quote(quote: dict[str, Any]) -> None:
    if quote["deal"]:
        say("Pay {total_cost:,.2f} {currency} a {period} for:".format_map(quote))
        print_table(
            ["Ad", "Posts", "Price a post"],
            [
                [ad["id"], ad["posts"], ad["price"] and f"{ad['price']:{',.2f' if ad['price'] >= 1 else '.3g'}}"]
                for ad in quote["ads"]
            ],
        )
        say("")
        ahead = f"Audience in {len(quote['forecast']['audience']) - 1} {quote['period']}s"
        print_table(
            ["Policy", "Posts", "Your long-run value", "Theirs", ahead],
            [
                [
                    name,
                    sum(ad["posts"] for ad in row["ads"]),
                    *(f"{row[side]:,.2f}" for side in ("advertiser_value", "influencer_value")),
                    f"{row['forecast']['audience'][-1]:,.0f}",
                ]
                for name, row in {"this quote": quote, **quote["baselines"]}.items()
            ],
        )
        say("")
    else:
        say(f"No deal. {quote['reason']}")
    for row in quote["churn_range"] or []:
        say("If churn were {churn:.3g}: {posts} posts for {total_cost:,.2f}.".format_map(row))
    if quote["degenerate"]:
        say("Under nash the price is always the floor. It is the paper's game, kept for reference.")
    if "learning_error" in quote:
        say(f"Learning's values are off by up to {quote['learning_error']['value']:.3g}.")
    shown = (
        f"{name} {value:.6g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in quote["assumed"].items()
    )
    say(f"Assumed: {', '.join(shown)}.")

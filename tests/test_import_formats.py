"""However a file was saved, it holds the same posts."""

import bz2
import csv
import gzip
import io
import json
import lzma
import re
import zipfile
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from app.ingest.delimited import read_delimited
from app.ingest.post_file import POSTS as LAYOUT

HEADER = ["post_id", "thread_id", "user_id", "created_at", "forum", "title"]
POSTS = [
    [
        "1",
        "007",
        "José",
        datetime(2024, 3, 4, 9, 5, tzinfo=UTC),
        "Café",
        'Où manger, "près de la gare"; très bon marché – 5 €',
    ],
    ["2", "007", "7", datetime(2024, 3, 13, 0, 30, tzinfo=UTC), "Café", None],
    ["3", "7", None, datetime(2024, 3, 20, 12, 0, tzinfo=UTC), "Café", "Two\nlines"],
    ["4", "7", "José", datetime(2024, 3, 21, 23, 59, tzinfo=UTC), "Café", None],
]
TITLES = {"007": POSTS[0][5], "7": POSTS[2][5]}


def rows(time=datetime.isoformat):
    return [[time(cell) if isinstance(cell, datetime) else cell for cell in row] for row in POSTS]


def records(time=datetime.isoformat):
    return [dict(zip(HEADER, row, strict=True)) for row in rows(time)]


def text(header=HEADER, time=datetime.isoformat, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows([header, *rows(time)])
    return buffer.getvalue()


def dated(pattern, hours=0):
    return text(time=lambda moment: moment.astimezone(timezone(timedelta(hours=hours))).strftime(pattern))


def zipped(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def parquet(zone):
    buffer = io.BytesIO()
    frame = pl.DataFrame(records(lambda moment: moment)).with_columns(pl.col("post_id").cast(pl.Float64))
    times = pl.col("created_at").dt
    frame.with_columns(times.convert_time_zone(zone) if zone else times.replace_time_zone(None)).write_parquet(buffer)
    return buffer.getvalue()


def workbook(sheets=1):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"remove_timezone": True, "default_date_format": "dd/mm/yy hh:mm"}) as book:
        book.add_worksheet("Notes").write(0, 0, "Exported for the forum team")
        for _ in range(sheets):
            sheet = book.add_worksheet()
            sheet.write(0, 1, "All posts")
            for number, row in enumerate([HEADER, *([int(row[0]), *row[1:]] for row in POSTS)], 2):
                sheet.write_row(number, 1, row)
    return buffer.getvalue()


FILES = {
    "plain": text(),
    **{f"separator {mark!r}": text(delimiter=mark) for mark in "\t;|^ "},
    **{f"line end {end!r}": text(lineterminator=end, quoting=csv.QUOTE_ALL) for end in ("\n", "\r")},
    **{encoding: text().encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")},
    "title rows": 'sep=,\nForum export, "spring\n\n' + text(),
    "blank rows": text().replace("\r\n", "\r\n\r\n,,,,,\r\n  \r\n"),
    "usual names": text(["ID", "Topic ID", "AUTHOR", "Posted Time", "Category", "Subject"]),
    "spaces": text(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "ids as floats": re.sub(r"\r\n([0-9]),", r"\r\n\1.0,", text()),
    "database nulls": text().replace("3,7,,", "3,7,\\N,"),
    "date and time apart": dated("%d/%m/%Y;%H:%M").replace("created_at", "Date,Time").replace("2024;", "2024,"),
    "epoch seconds": text(time=lambda moment: int(moment.timestamp())),
    "epoch milliseconds": text(time=lambda moment: int(moment.timestamp()) * 1000),
    **{
        pattern: dated(pattern)
        for pattern in (
            "%Y-%m-%d %H:%M:%S",
            "%Y/%m/%d %H:%M UTC",
            "%d/%m/%Y %H:%M",
            "%m/%d/%y %I:%M %p",
            "%d.%m.%Y %H:%M:%S.000",
            "%B %d, %Y at %I:%M%p",
        )
    },
    "compact": dated("%Y%m%d%H%M"),
    "offset": dated("%Y-%m-%d %H:%M:%S%z", 5.5),
    "email date": dated("%a, %d %b %Y %H:%M:%S %z", -3.5),
    "zone name": dated("%d-%b-%Y %I:%M %p PST", -8),
    "gzip": gzip.compress(text().encode(), mtime=0),
    "bzip2": bz2.compress(text().encode()),
    "xz": lzma.compress(text().encode()),
    "zip": zipped(posts=text()),
    "json": json.dumps(records(), indent=2),
    "wrapped json": json.dumps({"users": [{"id": 1}], "topics": records()[:1], "posts": records()}),
    "nested json": json.dumps(
        [{**row, "user_id": None, "author": {"id": row["user_id"]}} for row in records()]
    ).replace('"user_id": null,', ""),
    "json lines": "\n\n".join(
        json.dumps({**row, "post_id": int(row["post_id"])}) for row in records(datetime.timestamp)
    ),
    "parquet": parquet("Asia/Tokyo"),
    "parquet with no zone": parquet(None),
    "xlsx": workbook(),
}


@pytest.mark.parametrize("form", FILES)
def test_each_form_holds_the_same_posts(sqlite_site, form):
    summary = sqlite_site.json("import", sqlite_site.file(FILES[form], "export"), "--public")
    assert (summary["accepted"], summary["rejected"]) == (4, 0), summary
    threads = sqlite_site.json("sidebar", "reader", "--forum", "Café")["threads"]
    assert {thread["thread_id"]: thread["title"] for thread in threads} == TITLES
    # A post counts as a duplicate only if its thread, member and time are the same.
    assert sqlite_site.json("import", sqlite_site.file(text()))["duplicates"] == 4


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (
            text(["Nr", "Faden", "Wer", "Wann", "forum", "title"]),
            ["--map=post_id=Nr", "--map=thread_id=faden", "--map=user_id=Wer", "--map=created_at=Wann"],
        ),
        (dated("%Y-%m-%d %H:%M", 1), ["--timezone", "Europe/Berlin"]),
        (dated("%Y-%m-%d %H:%M IST", 5.5), ["--timezone", "Asia/Kolkata"]),
        (dated("%Y%m%d%H%M", 9), ["--date-format", "%Y%m%d%H%M", "--timezone", "Asia/Tokyo"]),
        (dated("%d-%m-%y %H:%M"), ["--date-format", "day-first"]),
        (text(time=lambda moment: moment.timestamp() / 86_400 + 25569), ["--date-format", "spreadsheet"]),
        (text().encode() + b"\xe9", ["--encoding", "utf-8"]),
    ],
    ids=["map", "timezone", "unclear zone", "pattern", "order", "day numbers", "encoding"],
)
def test_options_say_what_the_file_cannot(sqlite_site, content, options):
    assert sqlite_site.json("import", sqlite_site.file(content), *options)["accepted"] == 4
    assert sqlite_site.json("import", sqlite_site.file(text()))["duplicates"] == 4


SHORT = "thread_id,user_id,created_at\n"
UNUSABLE = {
    "empty": ("", [], "is empty"),
    "header only": (SHORT, [], "no posts"),
    "binary": (bytes(range(256)) * 9, [], "not text"),
    "unknown columns": (
        "Faden;Wer;Wann\n1;a;2024-01-01\n",
        [],
        "'Faden', 'Wer', 'Wann'. Name it with --map thread_id=",
    ),
    "doubled column": ("thread_id,user_id,user_id,created_at\n", [], "Two columns"),
    "no such column": (text(), ["--map", "user_id=Sender"], "no such column"),
    "no such field": (text(), ["--map", "who=user_id"], "no field 'who'"),
    "half a map": (text(), ["--map", "user_id"], "FIELD=COLUMN"),
    "no dates": (
        SHORT + "1,a,soon\n2,b,45296.5\n",
        [],
        "all 2 rows were rejected. The first is line 2, created_at: 'soon'",
    ),
    "day or month": (SHORT + "1,a,01/02/2024\n1,b,03/02/2024\n", [], "--date-format"),
    "day and month": (SHORT + "1,a,13/02/2024\n1,b,02/13/2024\n", [], "--date-format"),
    "year or day": (SHORT + "1,a,24-01-15\n", [], "--date-format"),
    "bad pattern": (text(), ["--date-format", "european"], "--date-format"),
    "bad zone": (text(), ["--timezone", "Mars/Olympus"], "--timezone"),
    "unclear zone": (SHORT + "1,a,2024-01-15 10:00 CST\n", [], "--timezone"),
    "no order": (SHORT + "1,a,2024-01-15 10:00\n1,b,2024-01-15 10:00\n", [], "order of posts can't be known"),
    "cut gzip": (FILES["gzip"][:-20], [], "cut short"),
    "cut parquet": (FILES["parquet"][:-20], [], "cut short"),
    "cut xlsx": (FILES["xlsx"][:-200], [], "cut short"),
    "cut json": (FILES["json"][:-20], [], "not valid JSON"),
    "nested posts": (json.dumps([{**records()[0], "replies": records()}]), [], "nests further rows under 'replies'"),
    "two lists": (json.dumps({"topics": records(), "replies": records()}), [], "both have the fields"),
    "bad encoding": (text(), ["--encoding", "klingon"], "--encoding"),
    "two files": (zipped(one=text(), two=text()), [], "holds 2 files"),
    "two sheets": (workbook(sheets=2), [], "both have the columns"),
}


@pytest.mark.parametrize("case", UNUSABLE)
def test_an_unusable_file_names_the_cause_and_changes_nothing(sqlite_site, case):
    content, options, cause = UNUSABLE[case]
    assert cause in sqlite_site.fails("import", sqlite_site.file(content), "--public", *options)
    assert sqlite_site.json("forums", "list") == []


def test_each_rejected_row_has_its_line_and_reason(sqlite_site):
    lines = [
        "An export",
        "post_id,thread_id,user_id,created_at,title,locked,deleted_at",
        '1,1,a,2024-01-15,"Two\nlines",no,',
        "2,,a,2024-01-15,,,",
        "3,1,a,2024-02-30,,,",
        "",
        "4,1,a,2024-01-15,One, two, three,no,",
        '5,1,a,2024-01-15,"Unclosed,no,',
        '6,1,b,2024-01-16,A 5" disk,no,',
        "7,1,1.23457E+17,2024-01-15,,,",
        "8,1,a,2999-01-15,,,",
        "9,1,a,2024-01-15,,perhaps,",
        "10,1,a,2024-01-15,,,2024-01-16",
        "1,2,a,2024-01-15,,,",
        "11,1,c,2024-01-17",
    ]
    summary = sqlite_site.json("import", sqlite_site.file("\n".join(lines)))
    fields = {item["line"]: item["reason"].split(":")[0] for item in summary["reasons"]}
    assert fields == {
        5: "thread_id",
        6: "created_at",
        8: "cells",
        9: "quotes",
        11: "user_id",
        12: "created_at",
        13: "locked",
        15: "post_id",
    }
    assert (summary["accepted"], summary["rejected"]) == (4, 8)
    assert any("read as UTC" in note for note in summary["notes"])


def test_a_broken_json_line_costs_only_itself(sqlite_site):
    lines = [json.dumps(row) for row in records()]
    summary = sqlite_site.json("import", sqlite_site.file("\n".join([lines[0][:30], "7", *lines[1:]])))
    assert (summary["accepted"], [item["line"] for item in summary["reasons"]]) == (3, [1, 2])


def test_state_columns_close_and_hide_threads(sqlite_site):
    content = "topic_id,author,date,locked,visible,status\n" + "".join(
        f"{thread},a,2024-01-15,{cells}\n"
        for thread, cells in enumerate(["FALSE,t,Open", "TRUE,t,Open", "0,f,Open", ",,Archived"])
    )
    sqlite_site.run("import", sqlite_site.file(content), "--public")
    assert [thread["thread_id"] for thread in sqlite_site.json("sidebar", "b")["threads"]] == ["0"]


@given(st.lists(st.text('ab ,"é', max_size=5), min_size=1, max_size=6), st.sampled_from(["\n", "\r\n"]))
def test_regular_lines_are_read_as_any_others_are(titles, line_end):
    def read(ending):
        buffer = io.StringIO()
        csv.writer(buffer, lineterminator=line_end).writerows([HEADER, *([*rows()[0][:5], title] for title in titles)])
        table = read_delimited((buffer.getvalue() + ending).encode(), LAYOUT).rows
        return table.head(len(titles)).select("row", pl.col(HEADER).fill_null("").str.strip_chars()).rows()

    assert read("") == read("an irregular line")


def test_stray_quotes_swallow_no_rows(sqlite_site):
    titles = ['"Hello', "Plain", 'A monitor of 27"', '"Best" hotel']
    content = "thread,author,date,title\n" + "".join(f"{n},a,2024-01-15,{title}\n" for n, title in enumerate(titles))
    summary = sqlite_site.json("import", sqlite_site.file(content), "--dry-run")
    assert (summary["accepted"], [item["line"] for item in summary["reasons"]]) == (2, [2, 5])
    sqlite_site.run("import", sqlite_site.file(content.replace(",", "\t")), "--public")
    assert {thread["title"] for thread in sqlite_site.json("sidebar", "b")["threads"]} == set(titles)


def test_a_threads_restrictions_outlive_the_row_or_cell_that_gave_them(sqlite_site):
    sqlite_site.run("forums", "set", "7", "--group", "staff")
    sqlite_site.run("forums", "set", "default", "--public")
    rows = ["1,a,never,7.0,", "1,b,2024-01-15,,", "2,a,never,,2", "2,b,2024-01-15,,", "3,a,2024-01-15,,"]
    sqlite_site.run("import", sqlite_site.file("\n".join(["thread,author,date,forum,hidden", *rows])), "--public")
    with xlsxwriter.Workbook(sqlite_site.folder / "merged.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(
            [["thread", "author", "date", "forum"], [4, "a", "2024-01-15"], [5, "a", "2024-01-15"]]
        ):
            sheet.write_row(number, 0, row)
        sheet.merge_range("D2:D3", "7")
    sqlite_site.run("import", "merged.xlsx", "--public")
    assert [thread["thread_id"] for thread in sqlite_site.json("sidebar", "c")["threads"]] == ["3"]

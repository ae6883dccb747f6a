import re

from typer.main import get_command

from app.cli.main import cli
from app.service.application import create_app
from app.settings import PREFIX, Settings
from app.sidebar.reasons import REASONS
from tests.conftest import ROOT

REFERENCE = (ROOT / "docs" / "reference.md").read_text()


def commands(group, words="threadlift"):
    for name, command in group.commands.items():
        yield from commands(command, f"{words} {name}") if hasattr(command, "commands") else [f"{words} {name}"]


def test_the_reference_has_every_command_route_and_setting():
    paths = create_app(Settings()).openapi()["paths"]
    routes = [f"{method.upper()} {path}`" for path, operations in paths.items() for method in operations]
    settings = {PREFIX + name.upper() for name in Settings.model_fields}
    assert [name for name in [*commands(get_command(cli)), *routes] if f"`{name}" not in REFERENCE] == []
    assert set(re.findall(rf"{PREFIX}\w+", REFERENCE)) == settings


def test_every_reason_is_listed():
    page = (ROOT / "docs" / "sidebars.md").read_text()
    assert [code for code, reason in REASONS.items() if f"| `{code}` | {reason} |" not in page] == []


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w-]", "", one.lower().replace(" ", "-")) for one in headings], (
                    page.name,
                    anchor,
                )

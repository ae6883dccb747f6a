"""Titles for a generated forum about making and growing things."""

import numpy as np
import polars as pl

from app.arrays import Ints

# For each forum: the forms of a title, its subjects, and their circumstances.
FORUMS = {
    "gardening": (
        "Growing {} {}|Why are my {} wilting {}?|When do you sow {} {}?|First year with {} {}|Feeding {} {}",
        "tomatoes|runner beans|dahlias|chillies|strawberries|sweet peas|courgettes|leeks|potatoes|sunflowers",
        "on a balcony|in clay soil|in raised beds|under glass|in part shade|near the coast|in pots",
    ),
    "baking": (
        "How do you bake {} {}?|My {} came out dense {}|Good timings for {} {}|Finally got {} right {}|Tips for {} {}",
        "sourdough|bagels|croissants|rye bread|focaccia|brioche|baguettes|cinnamon buns|pizza|soda bread",
        "in a fan oven|with spelt flour|at high altitude|in a cold kitchen|without a mixer|with fresh yeast",
    ),
    "cycling": (
        "Which {} {}?|Are new {} worth it {}?|A year on the same {} {}|Cheap {} {}|Looking after {} {}",
        "tyres|disc brakes|panniers|mudguards|dynamo lights|pedals|wheels|saddles|handlebars|gears",
        "for a winter commute|for touring|on gravel|for a cargo bike|in the hills|for long days",
    ),
    "woodwork": (
        "Building {} {}|Plans for {} {}?|Which finish for {} {}?|Show and tell: {} {}|Joints for {} {}",
        "a workbench|a bookcase|a dining table|a tool chest|a stool|a bed frame|a garden gate|a picture frame",
        "in oak|with hand tools only|from reclaimed pine|in walnut|in a small shed|from plywood",
    ),
    "photography": (
        "Settings for {} {}?|Critique wanted: {} {}|Which lens for {} {}?|Getting sharper {} {}|Editing {} {}",
        "portraits|landscapes|bird photos|street scenes|close-ups|star trails|interiors|action shots",
        "in low light|on film|without a tripod|in fog|with a phone|in harsh sun|in black and white",
    ),
}


def make_titles(forums: Ints, rng: np.random.Generator) -> pl.Series:
    """A title for each thread, given the position of its forum."""
    choices = [
        [
            form.format(subject, setting)
            for form in forms.split("|")
            for subject in subjects.split("|")
            for setting in settings.split("|")
        ]
        for forms, subjects, settings in FORUMS.values()
    ]
    counts = np.array([len(titles) for titles in choices])
    positions = (np.cumsum(counts) - counts)[forums] + rng.integers(counts[forums])
    return pl.Series([title for titles in choices for title in titles]).gather(positions)

"""Why a thread was picked, by stable code. A reason names no member and no other thread."""

REASONS = {
    "peers": "People you've posted with are here",
    "topic": "Similar to threads you've posted in",
    "unanswered": "No replies yet",
    "busy": "Busy right now",
    "today": "Started in the last day",
    "early": "People near you on the forum are here",
    "your_forum": "In a forum where you take part",
    "active": "Recently active",
    "new": "One of the newer threads",
    "hot": "Picked for its activity and age",
    "random": "Picked at random",
    "older": "An older thread that is still open",
}

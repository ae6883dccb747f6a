"""The stated limits on input. docs/reference.md lists them."""

ID_LENGTH = 500
TITLE_LENGTH = 1000
URL_LENGTH = 2000
TAGS = 50
BATCH = 10_000
QUERY_LIST = 500
SIDEBAR_SIZE = 100
MEMBER_EVENTS = 100
TOKEN_SECONDS = 3600
BODY_BYTES = 16 * 2**20
QUEUED_JOBS = 100
SIMULATED_THREADS = 10**9
"""Groups × runs × threads."""
SIMULATED_SIDEBARS = 10**11
"""Groups × members × threads; for RPA, times its samples."""
SIMULATED_CELLS = 5 * 10**8
"""The memory of one group: members × threads × the larger of 25 and RPA's samples."""
ADS = 20
POSTS_PER_PERIOD = 1000
GRID_NODES = 401
GRID_CELLS = 10**7
LEARNING_STEPS = 3 * 10**9
POSTED_STEPS = 5 * 10**7
STAGE_STEPS = 4 * 10**9

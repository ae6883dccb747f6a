"""The stated limits on input. docs/reference.md lists them."""

ID_LENGTH = 500
TITLE_LENGTH = 1000
URL_LENGTH = 2000
TAGS = 50
BATCH = 10_000
QUERY_LIST = 500
SIDEBAR_SIZE = 100
BODY_BYTES = 16 * 2**20

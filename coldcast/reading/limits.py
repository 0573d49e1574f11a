"""How much the readers take. Each limit is far above what a warehouse brings."""

from datetime import UTC, datetime, timedelta

MAX_MESSAGE_BYTES = 2**20
MAX_NESTING = 32
MAX_CODE_LENGTH = 200
MAX_COLUMNS = 2_000
MAX_LINE_LENGTH = 2**20
MAX_SHEET_CELLS = 10**8  # from A1 to the furthest row and column that hold a value
MAX_WORKBOOK_BYTES = 2**31  # unpacked
MAX_SERIES = 500_000

EARLIEST = datetime(1980, 1, 1, tzinfo=UTC)
MAX_AHEAD = timedelta(days=1)

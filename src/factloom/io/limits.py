"""Size limits on input. Larger input is refused before it can exhaust memory."""

MAX_LINE_LENGTH = 100_000_000  # characters, of a line or a cell
MAX_DOCUMENT_SIZE = 100_000_000  # bytes of a text file; characters of a row's text
MAX_FILE_SIZE = 1_000_000_000  # uncompressed bytes of a file read at once: JSON or a workbook
BLOCK_SIZE = 8_000_000  # characters or bytes at which a block of rows ends; no row is refused
MAX_SHEET_CELLS = 50_000_000  # in the rectangle that holds a sheet's values

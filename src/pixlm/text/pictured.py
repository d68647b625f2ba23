"""Finding the columns of a table whose rows name a picture and give its text."""

from pixlm.errors import PixlmError
from pixlm.text.columns import LABEL_NAMES, LABEL_OPTION, TEXT_NAMES, TEXT_OPTION, Rows, values_by_column
from pixlm.text.formats.table import DataTable
from pixlm.text.paired import SCRIPT_NAMES

PICTURE_ENDINGS = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".gif")


def picture_columns(
    table: DataTable, rows: Rows, pictures: list[int], texts: list[int]
) -> tuple[list[int], list[int]]:
    """The column of paths and the column of texts, given those that the user chose."""
    values = values_by_column(table, rows)
    pictures = pictures or [
        index
        for index, column in enumerate(values)
        if 2 * sum(cell.strip().lower().endswith(PICTURE_ENDINGS) for cell in column) > len(column)
    ]
    others = [index for index, column in enumerate(values) if index not in pictures and any(column)]
    for names in (SCRIPT_NAMES, (*TEXT_NAMES, *LABEL_NAMES)):
        texts = texts or [index for index in others if table.header and table.names[index] in names]
    texts = texts or others
    if len(pictures) != 1 or len(texts) != 1:
        raise PixlmError(
            f"Each row of {table.file} needs the path of a picture, such as line.png, and its text, but "
            f"{table.describe()}. Fix it, or give {TEXT_OPTION} the paths and {LABEL_OPTION} the texts."
        )
    return pictures, texts

import pytest

from pixlm.errors import PixlmError
from pixlm.nn.history import Trained
from pixlm.tasks.input_columns import file_inputs


@pytest.mark.parametrize("text", ["", '{"body": "a"}\n{"body":\n'])
def test_a_mistake_names_the_users_file_and_not_a_copy_of_it(tmp_path, text):
    (tmp_path / "mine.txt").write_text(text)
    with pytest.raises(PixlmError, match=r"mine\.txt"):
        list(file_inputs(tmp_path / "mine.txt", None, Trained(column="body")))

"""Prints each alias of Python LibreYOLO with its file name and its URL, or "-" if it has none."""

from libreyolo.cli.config import get_all_cli_names, resolve_model_name
from libreyolo.models.base import BaseModel


def url_of(file_name: str) -> str:
    for family in BaseModel._registry:
        try:
            if url := family.get_download_url(file_name):
                return str(url)
        except (FileNotFoundError, ValueError):
            break
    return "-"


for alias in get_all_cli_names():
    name = resolve_model_name(alias)
    if name.endswith(".pt"):
        print(alias, name, url_of(name))

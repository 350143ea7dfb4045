"""Regenerates docs/board.png from the sample event: python -m tests.board.screenshot"""

from tempfile import TemporaryDirectory

from tests.board.serving import launch_chromium, serve_board
from tests.support.commands import ROOT, SAMPLE, run_tocsin

if __name__ == "__main__":
    with TemporaryDirectory() as output_directory:
        run_tocsin("replay", SAMPLE, "--out", output_directory, "--explain", check=True)
        with serve_board(output_directory) as url, launch_chromium() as browser:
            page = browser.new_page(viewport={"width": 1200, "height": 700})
            page.goto(url)
            page.get_by_text("Loading…").wait_for(state="detached")
            page.screenshot(path=ROOT / "docs" / "board.png")

"""Times compare and the debugging commands as whole processes, and the report in Chromium."""

import shutil
import time
from statistics import median

from measuring import ROUNDS, in_turn, measure, row, table, typical
from playwright.sync_api import sync_playwright


def seconds_to_open(page_file: str) -> float:
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        browser, times = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags), []
        for _ in range(ROUNDS):
            page, start = browser.new_page(), time.perf_counter()
            page.goto(f"file://{page_file}")
            page.wait_for_selector("#tree button")
            times.append(time.perf_counter() - start)
    return median(times)


def time_commands(inputs: str, lang: str, work: str) -> None:
    large = "--config ml --set threshold=60 --set max_leaves=10000 --set merge=false"
    measure(f"statetie run {large} {inputs} {work}/large; statetie run {inputs} {work}/usual")
    measure(f"gmm-init-model {work}/usual/tree {work}/usual/treeacc {lang}/topo {work}/usual.mdl")
    shutil.copy(f"{work}/large/tree", f"{work}/bare")
    shutil.copy(f"{work}/usual/tree", f"{work}/other")
    table("Command", "Seconds", "MB")
    for label, arguments in {
        "`compare`, 4 methods and 20 sizes": f"compare --leaves 200:4000:200 {inputs} {work}/compared",
        "`check`": f"check {inputs}",
        "`show`": f"show {work}/large",
        "`show --root AH`": f"show {work}/large --root AH",
        "`show --pdfs`": f"show {work}/large --pdfs",
        "`trace`": f"trace {work}/large K_B AE1_I T_E",
        "`why`": f"why {work}/large --pdf 100",
        "`diff`, over the contexts seen": f"diff {work}/large {work}/usual",
        "`diff`, over all contexts": f"diff {work}/bare {work}/other",
        "`regtree --classes 32`": f"regtree --classes 32 {work}/usual {work}/usual.mdl {work}/regtree",
        "`demo`": "demo",
        "`report`": f"report {work}/large",
    }.items():
        cost = typical(costs[0] for costs in in_turn(f"statetie {arguments}"))
        row(label, f"{cost.wall:.2f}", f"{cost.megabytes:.0f}")
    row("opening that page in Chromium", f"{seconds_to_open(f'{work}/large/report.html'):.2f}", "")

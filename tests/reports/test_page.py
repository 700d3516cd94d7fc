"""What a reader sees and does in report.html."""

import json
import re
import shutil
from dataclasses import replace

import pytest
from support.cli import cli, write
from support.outside import LOWER, WITNESS, checkout, patch, plant_folder
from support.projects import commit, figures, planted, plants
from support.server import serving
from support.skilled import skilled
from support.tools import posix_only

import mutationlab
from mutationlab import Finding
from mutationlab.reports import page_data, sections
from mutationlab.reports.page_data import Caps

pytestmark = posix_only
OPEN = ".plant[open]"


def ranking(page):
    """By the start of a row's heading, its figures."""
    rows = page.value(
        "[...document.querySelectorAll('#ranking tbody tr')].map(row => ["
        "row.cells[0].firstChild.textContent, Object.fromEntries("
        "[...row.querySelectorAll('td')].map(cell => [cell.dataset.label, cell.textContent]))])"
    )
    return dict(rows)


def filters(page):
    form = "document.querySelector('.view:not([hidden]) form')"
    return {k: v for k, v in page.value(f"[...new FormData({form})]") if v}


def test_the_first_screen_states_the_result_and_explains_its_terms(page, compared):
    page.open(compared / "report.html", height=800)
    assert page.text("#stated") == (
        "strong catches more bugs than weak: 98% against 49% (p < 0.001), but it is much noisier."
    )
    assert "120 planted bugs in 60 files of project" in page.text("#subject")
    assert "net catch rate the share of bugs caught" in page.visible("#ranking th")[1]
    assert "harness conformance" in page.text(".caveat")
    assert page.value("byId('ranking').getBoundingClientRect().bottom") < 800
    assert "~" not in page.text("#result")


def test_counts_and_costs_compare_whatever_the_repeats(page, compared):
    page.open(compared / "report.html")
    weak = ranking(page)["2. weak"]
    assert figures(compared, "weak")["hits"] == 118
    # Two plants share a twin, so each takes one and a half reviews.
    assert (weak["caught"], weak["cost per plant"]) == ("59 of 120", "$0.0150")
    assert ranking(page)["1. strong"]["cost per plant"] == "-"


def test_only_the_classes_that_tell_reviewers_apart_are_unfolded(page, compared):
    page.open(compared / "report.html")
    assert page.visible(".rates tbody th") == ["off-by-one-slice"]
    assert "By class" in page.visible("summary")


def test_a_lone_reviewer_has_all_its_classes_unfolded(page, demo):
    page.open(demo / "report.html")
    assert "boolean-precedence" in page.visible(".rates tbody th")


def test_what_one_caught_and_another_missed(page, compared):
    page.open(compared / "report.html")
    page.navigate("document.querySelector('#next-steps a').click()")
    said = cli("compare", compared, "strong", "weak", "--json").stdout
    expected = [f"{each['path']}:{each['line']}" for each in json.loads(said)["only_a"]]
    assert f"missed by weak: {len(expected)} of 120" in page.text(".status")
    assert page.visible(".compared h3 a") == expected[:10]
    first, second = (f".compared:first-child .answer:nth-child({n})" for n in (1, 2))
    assert "It is wrong." in page.text(first)
    assert "Hm.\nThe slice is fine." in page.text(second)
    tops = page.value(f"[{first!r}, {second!r}].map(s => document.querySelector(s).offsetTop)")
    assert tops[0] == tops[1]
    page.press("#swap", "Enter")
    assert (filters(page), page.visible(".compared")) == (
        {"caught": "weak", "missed": "strong"},
        [],
    )


def test_the_comparison_counts_only_the_plants_that_both_were_asked_about(page, tmp_path):
    run = planted(tmp_path, files=20, controls=0)
    mutationlab.review(run, {"a": skilled(1), "b": skilled(0)}, until_settled=True)
    mutationlab.score(run)
    page.open(run / "report.html", "#compare")
    assert "missed by b: 16 of 16" in page.text(".status")


def test_a_chosen_reviewer_hides_nobodys_words_and_a_message_stands_as_written(page, compared):
    page.open(compared / "report.html", "#plants?reviewer=weak&verdict=HIT")
    page.press(".plant > summary", "Enter")
    assert page.visible(f"{OPEN} .answer h4")[:2] == ["weak", "strong"]
    words = page.text(f"{OPEN} .answer:nth-child(2)")
    assert "It is wrong.\n\n    Look here: <b>\nand on and" in words
    assert "on and the end" in words


def test_a_text_that_recurs_is_held_once(compared):
    assert (compared / "report.html").read_text("utf-8").count("on and the end") == 1


def test_the_diff_has_gits_colours_and_says_what_they_mean(page, demo):
    page.open(demo / "report.html", "#plants?open=1")
    assert page.visible(".colour-key span") == ["- the clean twin", "+ with the bug"]
    plant = plants(demo)[0]
    for style, text, is_red in (
        ("removed", plant["before"], True),
        ("added", plant["after"], False),
    ):
        assert page.visible(f".row.{style} code") == [text]
        colour = page.value(f"getComputedStyle(all('.plant .row.{style}')[0]).backgroundColor")
        red, green, *_ = map(float, re.findall(r"[\d.]+", colour))
        assert (red > green) is is_red


def test_findings_on_clean_code_have_their_code_and_shared_ones_come_first(page, compared):
    page.open(compared / "report.html", "#findings")
    assert "unjudged until someone rules" in page.text("#findings > .dim")
    assert page.visible(".finding h3")[:2] == ["pkg/mod5.py:12 2 reviewers", "pkg/mod0.py:12"]
    assert page.visible(".finding .pointed code")[0] == "    return value * 2 + 5"
    page.choose("file", "pkg/mod59.py")
    assert page.visible(".finding h3") == ["pkg/mod59.py:12"]
    assert "flag-all flags every line, so its 21 findings" in page.text(".status")


def test_a_page_at_its_caps_says_so_and_spares_the_quiet(page, tmp_path, monkeypatch):
    def loud(batch):
        lines = ((path, line) for path in batch.files for line in range(1, 22))
        return [Finding(*at, f"{at} {len(batch.diff)} " + '<"\u20ac' * 100) for at in lines]

    def quiet(batch):
        return [Finding(path, 16, "A docstring") for path in batch.files]

    roomy = page_data.CAPS[0]._replace(verdicts=47)  # This run has 48.
    monkeypatch.setattr(page_data, "CAPS", [roomy, Caps(48, 50, quotes=1, rows=15, comments=2)])
    monkeypatch.setattr(page_data, "MOST_FLAGGED_LINES", 40)
    run = planted(tmp_path, files=12, controls=0, mode="pr", change_size=400)
    mutationlab.review(run, {"loud": loud, "quiet": quiet})
    noise = mutationlab.score(run).reviewers["loud"]
    assert (run / "report.html").stat().st_size <= 200_000
    page.open(run / "report.html", "#findings")
    assert "Listed: 40 flagged lines" in page.text(".status")
    page.choose("reviewer", "quiet")
    assert len(page.visible(".finding")) == 12
    page.choose("reviewer", "loud")
    listed, rest = map(int, re.findall(r"(\d+) (?:flagged|more)", page.text(".status")))
    assert listed < listed + rest == noise.false_alarms + noise.outside_change + noise.spurious
    page.choose("file", "pkg/mod9.py")
    assert re.search(r"loud has \d+ more findings here", page.text(".status"))
    page.go("#plants?open=1")
    assert "[cut] The whole text is in reviews/loud.jsonl." in page.text(OPEN)
    page.go("#pulls?reviewer=loud")
    assert len(page.visible(".comment")) == 2
    assert re.search(r"leaves out \d+ more comments", page.text("#pull .answers"))


def test_a_plant_in_a_pull_request_shows_the_change_as_it_was_reviewed(page, history):
    plant = plants(history)[0]
    page.open(history / "report.html", "#plants?open=1")
    page.navigate("all('.plant[open] a')[0].click()")
    diff = (history / "changes" / plant["batch"] / "change.diff").read_text("utf-8")
    added = [line[1:] for line in diff.split("\n") if re.match(r"\+(?!\+\+)", line)]
    shown = page.value("all('.change .row.added code').map(each => each.textContent)")
    assert len(added) > 3
    assert sorted(shown) == sorted(added)
    assert page.visible(".change .row.pointed code") == [plant["after"]]
    page.go("#walkthrough")
    assert "untouched" not in page.value("byId('walkthrough').textContent")


def test_a_long_change_is_cut_around_its_bug(page, history, tmp_path, monkeypatch):
    run = shutil.copytree(history, tmp_path / "run")
    monkeypatch.setattr(page_data, "ROWS_OF_PULLS", 1)
    mutationlab.score(run)
    page.open(run / "report.html", "#pulls")
    assert page.visible(".change .row code") == [plants(run)[0]["after"]]
    assert f"changes/{plants(run)[0]['batch']}/change.diff" in page.text("#pull")


@pytest.fixture(scope="module")
def mirrored(tmp_path_factory):
    """Two pairs. `reader` reads a file, and then remarks on every except and on line 12."""

    def reader(call):
        messages = call.body["messages"]
        if messages[-1]["role"] != "tool":
            function = {"name": "read_file", "arguments": '{"path": "pkg/mod0.py"}'}
            reply = {"tool_calls": [{"id": "1", "type": "function", "function": function}]}
        else:
            paths = sorted(set(re.findall(r"pkg/mod\d\.py", messages[1]["content"])))
            said = {"message": "<i>Broad", "severity": "high"}
            findings = [{"path": path, "line": n, **said} for path in paths for n in (7, 12)]
            reply = {"content": json.dumps({"findings": findings})}
        call.reply({"choices": [{"message": reply, "finish_reason": "stop"}]})

    settings = {"mode": "pr", "plants_per_batch": 2, "classes": "broad-except", "context": True}
    run = planted(tmp_path_factory.mktemp("mirrored"), files=8, **settings)
    mutationlab.review(run, skilled(1), name="sharp")
    with serving(reader) as server:
        mutationlab.review(run, "openai:reader", base_url=server.url)
    mutationlab.score(run)
    return run


def test_a_mirrored_pull_request_has_its_plants_and_all_comments_in_place(page, mirrored):
    page.open(mirrored / "report.html", "#pulls")
    batch = filters(page)["batch"]
    live = [plant for plant in plants(mirrored) if plant["batch"] == batch]
    assert page.visible(".change .pointed code") == [plant["after"] for plant in live]
    assert page.visible(".pointed + .live .badges") == ["sharp HITreader CRIED-WOLF"] * 2
    assert page.visible(".live + .comment") == ["sharpline 7 found"] * 2
    assert page.visible(".clean + .comment") == ["readerline 7 high <i>Broad"] * 2
    assert len(page.visible(".comment")) == 2 + 8
    page.choose("reviewer", "sharp")
    assert len(page.visible(".comment")) == 2
    page.navigate("all('.note.clean a')[0].click()")
    assert filters(page) == {"batch": live[0]["twin"]}
    assert page.visible(".live > :focus") == ["Bug: broad-except"]


def test_pull_requests_are_plotted_against_stray_comments(page, mirrored):
    page.open(mirrored / "report.html")
    assert page.visible("figure h3") == ["Catch rate against stray comments"]
    sharp, reader = page.value("all('circle').map(dot => [dot.getBBox().x, dot.getBBox().y])")
    assert sharp[0] < reader[0]
    assert sharp[1] < reader[1]


def test_what_a_model_read_stands_beside_its_answer(page, mirrored):
    for address, reviews in (("#pulls", 1), ("#plants?open=1", 2)):
        page.open(mirrored / "report.html", address)
        assert page.visible(".folded summary") == ["What it read (1 call)"] * reviews
        page.press(".folded summary", "Enter")
        assert page.visible(".folded code") == ['read_file {"path": "pkg/mod0.py"}']


def test_a_real_bugs_fix_is_shown_as_a_fix(page, history):
    number, bug = next((n, p) for n, p in enumerate(plants(history), 1) if "commit" in p)
    page.open(history / "report.html", f"#plants?open={number}")
    assert page.visible(".colour-key span") == ["- the bug", "+ its fix"]
    assert page.visible(".row.removed code, .row.added code") == [bug["after"], bug["before"]]
    assert page.visible(".row.added code") == [bug["before"]]
    assert "Fix the mean" in page.text(OPEN)


def test_a_plant_from_outside_has_its_story_proof_and_screen(page, tmp_path):
    facts = {"story": "A <b>coupon is lost.", "screen": "subtle", "check": "python -c pass"}
    plant_folder(checkout(tmp_path), "coupon", patch(*LOWER), WITNESS, **facts)
    cli("run", "checkout", "--from", "plants", "--out", "run", "--reviewer", "silent", cwd=tmp_path)
    page.open(tmp_path / "run/report.html", "#plants?open=1")
    assert page.visible(f"{OPEN} .body > p")[:4] == [
        "A <b>coupon is lost.",
        "proven by a witness; subtle: a blind review of its diff missed it",
        "Its witness passes on the clean code, and fails on the bug: python {here}/witness.py",
        "Its check passes on both: python -c pass",
    ]


def test_a_judged_bug_has_the_judges_story_and_choices(page, tmp_path):
    def judge(call):
        user = call.body["messages"][1]["content"]
        matches = [int(n) for n in re.findall(r"(?m)^\[(\d+)\] It rounds", user)]
        vetted = {"verdict": "bug", "story": "The last page is lost."}
        call.say(json.dumps({"matches": matches} if "## The comments" in user else vetted))

    def reviewer(batch):
        said = ["A poor name", *["It rounds down"] * ("floor" in batch.files["a.js"])]
        return [Finding("a.js", 1, words) for words in said]

    root, text = tmp_path / "repo", "function pages(n, size) {\n  return Math.floor(n / size)\n}\n"
    commit(root, {"README.md": "Pages\n"})
    commit(root, {"a.js": text}, "Add pages")
    commit(root, {"a.js": text.replace("floor", "ceil")}, "Fix the count")
    with serving(judge) as server:
        how = {"judge": "openai:j", "base_url": server.url}
        run = mutationlab.plant(root, tmp_path / "run", root=root, replay="HEAD", **how)
        mutationlab.review(run, reviewer, **how)
    mutationlab.score(run)
    page.open(run / "report.html", "#plants?open=1")
    assert re.search(r"The last page is lost.\s+vetted and told by \S*j;", page.text(OPEN))
    assert page.visible(".outcome")[0].startswith("HITBy the lines alone: ")
    assert page.visible(".side p") == [
        "the judge's match in a.js",
        "line 1 It rounds down",
        *["line 1 A poor name"] * 2,
    ]


def test_the_page_draws_any_table_that_the_sections_list(page, history, tmp_path, monkeypatch):
    table = sections.Table("By <i>", ["a", "n", "b"], [["x", "1", "65%"]])

    def with_more(result):
        return [table, replace(table, rates_of=result.cards)]

    run = shutil.copytree(history, tmp_path / "run")
    monkeypatch.setattr(sections, "tables", with_more)
    mutationlab.score(run)
    page.open(run / "report.html")
    assert (page.visible("h3").count("By <i>"), page.visible("[data-label=b]")) == (2, ["65%"] * 2)


def test_real_bugs_are_counted_and_listed_apart(page, history):
    page.open(history / "report.html")
    assert "2 planted bugs and 2 real bugs in 2 files of shop at commit" in page.text("#subject")
    assert ranking(page)["1. it"]["caught"] == "2 of 2"
    assert page.visible("[data-label=caught]")[-1] == "1 of 2"
    page.go("#plants?verdict=HIT")
    assert page.text(".status").strip() == "2 of 2 planted bugs, and 1 of 2 real bugs."
    assert page.visible(".list > h3") == ["Planted bugs", "Real bugs"]


def test_the_address_holds_the_filters_and_the_open_plant(page, compared, demo):
    page.open(compared / "report.html", "#plants")
    page.choose("class", "broad-except")
    page.choose("file", "pkg/mod3.py")
    page.press(".plant > summary", "Enter")
    address, shown = page.value("location.hash"), page.text(OPEN)
    page.navigate("history.back()")
    assert page.visible(OPEN) == []
    page.navigate("history.back()")
    assert filters(page) == {"class": "broad-except"}
    assert page.text(".status").startswith("60 of 120")
    page.open(demo / "report.html")
    page.open(compared / "report.html", address)
    assert filters(page) == {"class": "broad-except", "file": "pkg/mod3.py"}
    assert page.text(OPEN) == shown


def test_a_link_reaches_a_plant_far_down_and_survives_what_the_run_lacks(page, compared):
    page.open(compared / "report.html", "#plants?open=100&reviewer=gone&shown=x")
    assert filters(page) == {}
    assert page.text("#notice") == "This run has no gone, so the page ignores that filter."
    page.go("#plants?open=100")
    assert page.text("#notice") == ""
    assert page.visible(f"{OPEN} > summary > code") == [
        "{path}:{line}".format(**plants(compared)[99])
    ]
    assert -1 < page.value("all('.plant[open]')[0].getBoundingClientRect().top") < 900
    page.go("#no-such-view")
    assert page.visible("#stated")


def test_a_link_to_a_struck_plant_says_so(page, history, tmp_path):
    run, plant = shutil.copytree(history, tmp_path / "run"), plants(history)[0]
    strike = "[[strike]]\npath = '{path}'\nline = {line}\nreason = 'Harmless'".format(**plant)
    mutationlab.score(write(run, {"rulings.toml": strike}))
    page.open(run / "report.html", "#plants?open=1-99")
    assert page.visible("#notice p") == [
        "Plant 1 is struck from the score. See the rulings in force.",
        "This run has no plant 99.",
    ]


def test_an_open_plant_stays_open_under_a_new_filter(page, compared):
    page.open(compared / "report.html", "#plants?open=100")
    page.choose("class", plants(compared)[99]["class"])
    assert len(page.visible(OPEN)) == 1


def test_compare_narrows_to_a_class_and_a_file(page, compared):
    page.open(compared / "report.html", "#compare")
    page.choose("file", "pkg/mod3.py")
    assert page.visible(".compared h3 a") == ["pkg/mod3.py:17"]
    assert "1 of 2 planted" in page.text(".status")
    page.choose("class", "broad-except")
    assert "0 of 1 planted" in page.text(".status")


def test_show_more_gives_the_focus_to_the_first_new_row(page, compared):
    page.open(compared / "report.html", "#plants")
    for first_new in (50, 100):
        page.press("#plants .more", "Enter")
        assert page.visible(":focus") == [page.visible(".plant > summary")[first_new]]


def place(page):
    """After a frame, by which the browser has done any scrolling of its own."""
    where = "[scrollY, document.activeElement.textContent]"
    return page.value(f"new Promise(done => requestAnimationFrame(() => done({where})))")


def test_back_and_forward_return_to_the_same_place_and_focus(page, compared):
    page.open(compared / "report.html", "#compare")
    for turn in range(24):
        link = f".compared:nth-child({3 + turn % 8}) h3 a"
        page.value(f"all('{link}')[0].focus(); scrollBy(0, {turn})")
        in_compare = place(page)
        page.navigate("document.activeElement.click()")
        row = f".plant:nth-child({20 + turn}):not([open]) > summary, #plants .more"
        page.value(f"all('{row}')[0].focus()")
        in_plants = place(page)
        assert in_compare[0] > 0 < in_plants[0]
        if page.visible("summary:focus"):
            page.value("document.activeElement.click(); scrollBy(0, 300)")
            page.navigate("history.back()")
            assert place(page) == in_plants
        page.navigate("history.back()")
        assert place(page) == in_compare
    page.navigate("history.forward()")
    assert place(page) == in_plants
    page.reload()
    assert place(page) == in_plants


def test_a_phone_has_the_rankings_figures_on_its_first_screen(page, compared):
    page.open(compared / "report.html", width=360, height=640)
    assert page.value("all('#ranking tbody tr')[1].getBoundingClientRect().bottom") < 640


def test_reviews_that_did_not_happen_give_no_figure(page, troubled):
    page.open(troubled / "report.html")
    assert list(ranking(page)) == ["1. flaky", "brief", "down"]
    assert set(ranking(page)["down"].values()) == {"-"}
    assert ranking(page)["brief"]["caught"] == "8 of 8"
    assert page.visible("figure") == []
    assert "blind spot of" not in page.value("document.body.textContent")
    page.go("#plants?reviewer=brief&verdict=NOT-ASKED")
    assert len(page.visible(".plant")) == 12
    for verdict in ("ERROR", "MISS", "missed-by-all"):
        page.choose("verdict", verdict)
        assert page.visible(".plant") == []
    for missed in ("down", "brief"):
        page.go(f"#compare?caught=flaky&missed={missed}")
        assert page.visible(".compared") == []


def test_failed_reviews_are_grouped_by_reason_with_their_files(page, troubled):
    page.open(troubled / "report.html", "#failed")
    assert "run the same mutationlab review command again" in page.text("#failed")
    reasons = [text.split(":")[0] for text in page.visible(".failure > .words")]
    assert reasons == ["TimeoutError", "KeyError", "ConnectionError"]
    page.press(".failure summary", "Enter")
    assert sorted(page.visible(".failure li code")) == [f"pkg/mod{n}.py" for n in range(3)]


@pytest.mark.parametrize("width", [390, 1280])
def test_ten_long_names_all_stay_readable(page, crowded, width):
    page.open(crowded / "report.html", width=width)
    page.value("all('details').forEach(each => each.open = true)")
    edges = page.value("all('#result td, #result th').map(e => e.getBoundingClientRect().right)")
    assert max(edges) <= width
    assert len(set(page.visible("figure .key li"))) == 10
    gaps = page.value(
        "all('svg .label').flatMap(label => label.textContent.split(', ').map(number => {"
        "const dot = all('circle')[number - 1].getBBox(), box = label.getBBox();"
        "return Math.hypot(Math.max(0, box.x - dot.x - dot.width, dot.x - box.x - box.width),"
        "Math.max(0, box.y - dot.y - dot.height, dot.y - box.y - box.height)) }))"
    )
    assert len(gaps) == 10
    assert max(gaps) < 14
    for address in ("#compare", "#plants?open=1", "#findings", "#walkthrough"):
        page.go(address)
        assert page.value("document.documentElement.scrollWidth") <= width
    menu = page.value("all('#replay-reviewer option').map(each => each.text)")
    assert len({name[:30] for name in menu}) == 10


def test_the_walkthrough_works_by_keyboard_and_nothing_is_fetched(page, demo):
    page.open(demo / "report.html", "#walkthrough")
    assert len(page.visible(".stage .row.added")) == 1
    (blind,) = (text for text in page.visible(".class > summary") if "blind spot" in text)
    assert "boolean-precedence" in blind
    for _ in range(10):
        page.press("#replay-step", "Enter")
    assert page.text("#replay-status").endswith("so far: 0.90")
    fetched = {event["request"]["url"] for event in page.seen("Network.requestWillBeSent")}
    assert fetched == {(demo / "report.html").as_uri()}


def test_it_reads_on_a_phone_in_the_dark_without_scripts(page, demo):
    page.open(demo / "report.html", width=360, scripts=False, scheme="dark")
    assert page.text("#stated").startswith("rules caught 9 of 10 planted bugs")
    assert "0.90" in page.visible(".gauge")
    assert (len(page.visible(".stage")), page.visible("button, select")) == (5, [])
    page.value("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.value("document.documentElement.scrollWidth") <= 360
    background = page.value("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 60

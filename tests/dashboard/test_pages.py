"""What each page shows, and what its forms do, with no script."""

import html
import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from sea.ops.totals import totals_of
from tests.helpers import eventually

BROKE_PROD = "the release broke prod, back it out"


def names(answer):
    return re.findall(r'<a class="name" href="[^"]*skill\?id=[^"]*">([^<]*)</a>', answer.text)


def follow(web, answer, path, method="GET"):
    """Request the first address on the page that begins with *path*."""
    return web.request(method, html.unescape(re.search(rf'{path}[^"]*', answer.text)[0]))


def save_topics(web, name, **typed):
    """Send the form as a browser would, with SEA's own topics left ticked."""
    page = web.get(f"skill?id={name}")
    kept = [html.unescape(each) for each in re.findall(r'name="kept" value="([^"]*)"', page.text)]
    data = {"revision": value_of(page, "revision"), "kept": kept, **typed}
    return web.post(f"skill/topics?id={name}", data=data)


def value_of(answer, name):
    return re.search(rf'name="{name}" value="([^"]*)"', answer.text)[1]


def row_tokens(answer):
    found = re.findall(r'name="skill" value="([^"]*)" aria-label="Choose ([^"]*)"', answer.text)
    return {name: token for token, name in found}


def status_of(cli, name):
    return json.loads(cli("status", name, "--json").stdout)


@pytest.fixture
def deploy(write_skill):
    write_skill("bake", "Bake sourdough bread.")
    return write_skill("deploy", "Release the service to production.", "Tag it first.\n")


def test_a_message_shows_the_scores_reason_and_text_of_the_commands(
    starter_skills, sea, cli, serve
):
    why = json.loads(cli("why", "rollback", BROKE_PROD, "--json").stdout)
    answer = serve(settled=True).post("", data={"message": BROKE_PROD})
    shown = html.unescape(answer.text)
    assert names(answer)[0] == "rollback"
    assert why["summary"] in shown and f"<b>{why['score']:.2f}</b>" in shown
    assert f">{sea.preview(BROKE_PROD).injection.text}</pre>" in shown


def test_a_skill_that_is_no_candidate_can_be_asked_about(starter_skills, serve):
    web = serve()
    assert "flaky-tests" in names(
        web.post("", data={"message": BROKE_PROD, "about": "flaky-tests"})
    )
    assert "Did you mean" in web.post("", data={"message": BROKE_PROD, "about": "deplyo"}).text


def test_a_lesson_holds_and_one_from_an_old_page_is_refused(deploy, sea, serve):
    web, message = serve(), {"message": "make it so"}
    assert "Taught" in web.post("?id=deploy&lesson=right&seen=none", data=message).text
    stale = web.post("?id=deploy&lesson=wrong&seen=none", data=message)
    assert stale.status_code == 409 and "make it so</textarea>" in stale.text
    assert sea.route("make it so").activated == ("deploy",)


def test_an_example_is_forgotten_from_its_skills_page(deploy, cli, serve):
    cli("teach", "deploy", "make it\r\nso")
    web = serve()
    path = html.unescape(re.search(r'skill/forget[^"]*', web.get("skill?id=deploy").text)[0])
    assert "Nothing taught yet" in web.post(path).text
    assert web.post(path).status_code == 409


def test_the_library_is_sorted_filtered_and_paged(configure, write_skill, sea, serve):
    configure('[embedding]\nbackend = "off"')
    for number in range(60):
        write_skill(f"s{number:02}", f"Handle {'odd' if number % 2 else 'even'} thing {number}.")
    sea.store.of(sea.library.find("s42")).record_activation("x", score=1, was_injected=True)
    web = serve()
    assert names(web.get("library"))[:2] == ["s42", "s00"]
    assert names(web.get("library?sort=name&page=2")) == [f"s{n}" for n in range(50, 60)]
    assert names(web.get("library?sort=name&reverse=1"))[0] == "s59"
    assert len(names(web.get("library?q=ODD"))) == 30
    assert "s42" not in names(web.get("library?view=unused"))


def test_the_doctors_findings_are_on_their_skill(write_skill, serve):
    write_skill("pdf", "Fill in the fields of PDF forms. Use for tax forms.", "See [it](gone.md).")
    web = serve(settled=True)
    assert names(web.get("library?view=findings")) == ["pdf"]
    assert "gone.md" in web.get("skill?id=pdf").text and "gone.md" in web.get("findings").text


def test_a_finding_goes_once_the_missing_file_is_added(write_skill, serve):
    path = write_skill("pdf", "Fill in PDF forms. Use for tax forms.", "See [it](gone.md).")
    web = serve(settled=True)
    assert "gone.md" in web.get("findings").text
    path.with_name("gone.md").write_text("Back.")
    eventually(lambda: "gone.md" not in web.get("findings").text)


def test_a_new_file_that_does_not_load_becomes_a_finding(deploy, home, serve):
    web = serve(settled=True)
    (home.skills / "hollow").mkdir()
    (home.skills / "hollow/SKILL.md").write_bytes(b"\0" * 64)
    eventually(lambda: "hollow" in web.get("findings").text)
    eventually(lambda: "hollow" in web.get("library?view=findings").text)
    assert "hollow" not in web.get("library?view=findings&q=bread").text


def test_a_form_sends_back_the_very_text_that_it_was_given(deploy, sea, serve):
    web, text = serve(), "ship \u202bit\u202c <now>"
    assert html.unescape(value_of(web.post("", data={"message": text}), "message")) == text
    revision = value_of(web.get("skill?id=deploy"), "revision")
    saved = web.post("skill/topics?id=deploy", data={"hot": text, "revision": revision})
    assert f">\n{html.escape(text)}</textarea>" in saved.text


def test_a_search_past_its_last_page_shows_the_last(deploy, serve):
    assert names(serve().get("search?q=sourdough&page=9")) == ["bake"]


def test_an_empty_library_says_what_to_do_until_a_skill_is_added(serve, write_skill):
    web = serve()
    assert all("sea add" in web.get(path).text for path in ("", "library", "map"))
    assert "sea connect" in web.get("activity").text
    write_skill("deploy", "Release the service to production.")
    eventually(lambda: names(web.get("library")) == ["deploy"])


def test_several_skills_are_muted_at_once(deploy, cli, serve):
    web = serve()
    chosen = list(row_tokens(web.get("library")).values())
    answer = web.post("mute", data={"skill": chosen, "action": "mute", "for": "2h", "reason": "hm"})
    until = datetime.fromisoformat(status_of(cli, "deploy")["mutes"][0]["until"])
    assert abs(until - datetime.now(UTC) - timedelta(hours=2)) < timedelta(minutes=10)
    said = rf"Muted bake and deploy until [\d -]*{until.astimezone():%H:%M} \(hm\)\."
    assert re.search(said, answer.text)
    assert status_of(cli, "deploy")["mutes"][0]["reason"] == "hm"
    web.post("mute", data={"skill": row_tokens(answer)["bake"], "action": "unmute"})
    assert names(web.get("library?view=muted")) == ["deploy"]


@pytest.mark.parametrize("field", ["skill", "one"], ids=["ticked", "a row's button"])
def test_unmuting_in_this_project_leaves_anothers_mute(deploy, cli, serve, tmp_path, field):
    (tmp_path / "other").mkdir()
    cli("mute", "deploy", "--here")
    cli("mute", "deploy", "--here", "--project", tmp_path / "other")
    web = serve()

    chosen = row_tokens(web.get("library"))["deploy"]
    web.post("mute", data={field: chosen, "action": "unmute", "here": "1" * (field == "skill")})

    status = status_of(cli, "deploy")
    assert not status["muted"]
    assert [each["project"].split("-")[0] for each in status["mutes"]] == ["other"]
    assert "This skill is muted in the project other." in web.get("skill?id=deploy").text


def test_a_mute_from_an_old_page_changes_nothing(deploy, cli, serve):
    web = serve()
    chosen = list(row_tokens(web.get("library")).values())
    cli("mute", "deploy", "--reason", "freeze")
    assert web.post("mute", data={"skill": chosen, "action": "mute"}).status_code == 409
    assert status_of(cli, "deploy")["mutes"][0]["reason"] == "freeze"
    assert not status_of(cli, "bake")["muted"]


def test_topics_are_saved_and_an_old_page_loses_neither_text(deploy, sea, cli, serve):
    web = serve()
    revision = value_of(web.get("skill?id=deploy"), "revision")
    web.post("skill/topics?id=deploy", data={"hot": "blue whale\r\n\r\n", "revision": revision})
    assert sea.route("the blue whale").activated == ("deploy",)

    stale = web.post("skill/topics?id=deploy", data={"hot": "red fox", "revision": revision})
    assert stale.status_code == 409 and "red fox</textarea>" in stale.text
    assert status_of(cli, "deploy")["hot_topics"] == ["blue whale"]


def test_a_cold_topic_of_seas_rules_out_once_a_person_types_it(starter_skills, cli, serve):
    web, topic = serve(), "discarding local edits"
    message = f"roll back by {topic}"
    assert f'name="kept" value="{topic}"' in web.get("skill?id=rollback").text
    assert re.search(f"SEA's, which rule nothing out: .*{topic}", cli("status", "rollback").stdout)
    assert "That only lowers its" in cli("why", "rollback", message).stdout

    save_topics(web, "rollback", cold=topic)

    assert status_of(cli, "rollback")["your_topics"] == {"hot": [], "cold": [topic]}
    tried = web.post("", data={"message": message, "about": "rollback"}).text
    assert f"does not fire: the message raises its cold topic “{topic}”" in tried
    assert "skill?id=rollback#topics" in tried and "state.json" not in tried


def test_a_hot_topic_is_named_as_the_cause_and_so_is_the_one_it_displaces(
    starter_skills, cli, serve
):
    before = status_of(cli, "deploy")["hot_topics"]
    saved = save_topics(serve(), "deploy", hot="blue penguin")
    (displaced,) = set(before) - set(status_of(cli, "deploy")["hot_topics"])
    assert f"the place of SEA's “{displaced}”" in html.unescape(saved.text)
    why = json.loads(cli("why", "deploy", "blue penguin", "--json").stdout)
    assert "fires: the message raises its hot topic “blue penguin”" in why["summary"]
    assert not any("penguin" in each for each in why["details"])


@pytest.mark.parametrize("cold", ["Blue  Penguin", "penguins"])
def test_a_topic_cannot_be_both_hot_and_cold(deploy, home, cli, serve, cold):
    refused = save_topics(serve(), "deploy", hot="blue penguin", cold=cold)
    assert refused.status_code == 400 and f"{cold}</textarea>" in refused.text
    assert status_of(cli, "deploy")["your_topics"] == {"hot": [], "cold": []}

    cli("index")
    file = home.memory / "deploy/state.json"
    edit = {"hot_topics": ["blue penguin"], "cold_topics": [cold]}
    file.write_text(json.dumps(json.loads(file.read_text()) | edit))
    assert "Take one of them out" in cli("doctor").stdout


def test_rolling_back_a_change_of_name_ends_on_the_skill(deploy, cli, serve):
    cli("index")
    deploy.write_text(deploy.read_text().replace('"deploy"', '"ship"'))
    cli("index")
    web, address = serve(), "skill/rollback?id=ship&version=1.0.0"
    answer = web.post(address, data={"seen": value_of(web.get(address), "seen")})
    assert "Rolled back" in answer.text and answer.url.params["id"] == "deploy"


def test_a_hit_opens_at_its_passage(write_skill, serve):
    body = f"# One\n\nA zebra. {'Filler. ' * 150}\n\n# Two\n\nThe zebra <b>grazes</b> here."
    write_skill("ops", "Run things.", body)
    web = serve()
    opened = follow(web, web.get("search?q=zebra+graz"), r"skill\?id=ops").text
    assert '<details id="text" open>' in opened
    assert 'The <mark id="match">zebra</mark> &lt;b&gt;<mark>grazes</mark>' in opened


def test_notes_are_listed_rendered_and_confirmed(deploy, home, serve):
    home.notes.mkdir(parents=True, exist_ok=True)
    text = "| a | b |\n| - | -: |\n| 1 | 2 |\n\nSee [[fresh|this]], [[lost]] and `[[fresh]]`."
    text += " Also [[Fresh]]."
    (home.notes / "old.md").write_text(f"---\ncreated: 2020-01-01\ntitle: Aged\n---\n{text}")
    (home.notes / "fresh.md").write_text("# Recent\n\nText.")
    web = serve()
    assert re.findall("Recent|Aged", web.get("search?kind=note").text)[0] == "Recent"
    stale = web.get("search?kind=stale")
    assert "Recent" not in stale.text

    note = follow(web, stale, r"note\?name")
    assert '<td class="align-right">2</td>' in note.text and "<code>[[fresh]]</code>" in note.text
    assert re.search(r'fresh.md[^"]*">this</a>, <span class="broken">lost', note.text)
    assert note.text.partition("Links to")[2].count("fresh.md") == 1
    assert "sea note confirm --global old" in note.text
    assert "Possibly stale" not in follow(web, note, "note/confirm", "POST").text
    assert "No note is stale" in web.get("search?kind=stale").text


def test_every_competing_pair_is_listed_with_its_strength(configure, write_skill, serve):
    configure('[embedding]\nbackend = "off"')
    for number in range(210):
        write_skill(f"s{number}", f"Handle topic{number // 2} with item{number // 2}.")
    web = serve(settled=True)
    pages = [web.get(f"map?pairs={number}").text for number in (1, 2)]
    assert [page.count('title="Strength"') for page in pages] == [100, 5]


def test_an_edit_shows_its_diff_and_impact(starter_skills, sea, serve):
    sea.record()
    path = starter_skills / "rollback/SKILL.md"
    path.write_text("---\nname: rollback\ndescription: Bake sourdough bread.\n---\n")
    web = serve(settled=True)
    assert "+description: Bake sourdough bread." in web.get("skill?id=rollback").text
    assert "lost" in web.get("skill/impact?id=rollback&old=1.0.0&new=unrecorded").text


def test_a_rollback_restores_only_over_the_text_that_was_confirmed(deploy, sea, serve):
    first, address = deploy.read_text(), "skill/rollback?id=deploy&version=1.0.0"
    sea.record()
    deploy.write_text(first + "Second.\n")
    web = serve()
    seen = value_of(web.get(address), "seen")
    deploy.write_text(first + "Third.\n")
    assert web.post(address, data={"seen": seen}).status_code == 409
    assert deploy.read_text() == first + "Third.\n"

    answer = web.post(address, data={"seen": value_of(web.get(address), "seen")})
    assert "Rolled back to 1.0.0" in answer.text and deploy.read_text() == first


def test_activity_adds_up_by_host_and_agent(starter_skills, hook_turn, serve):
    entries = [hook_turn(BROKE_PROD), hook_turn("what is the capital of Peru")]
    hook_turn("write a commit message for this", host="codex", agent="night")
    totals, web = totals_of(entries), serve()
    assert (totals.injected, totals.saved) == (entries[0].tokens, 0)
    claude = web.get("activity?host=claude-code")
    assert f"<b>{totals.injected:,}</b>" in claude.text and names(claude) == ["rollback"]
    assert names(web.get("activity?agent=night")) == ["commit-message"]
    assert "It fired 1 time in the last 30 days" in web.get("skill?id=rollback").text


def test_the_map_and_the_neighbourhood_show_rivals_and_relations(write_skill, serve):
    write_skill("pdf-fill", "Fill in the fields of PDF forms.", "Then use the `send-mail` skill.")
    write_skill("pdf-forms", "Fill in PDF forms and their fields.")
    write_skill("send-mail", "Send an email with attachments.")
    web = serve(settled=True)
    shown = web.get("map")
    assert "1 competing pair" in shown.text and 'class="related"' in shown.text
    assert set(names(shown)) == {"pdf-fill", "pdf-forms", "send-mail"}
    assert names(web.get("skill?id=pdf-fill"))[-2:] == ["pdf-forms", "send-mail"]


def test_search_finds_by_words_and_by_meaning_and_marks_a_stale_note(deploy, home, serve):
    home.notes.mkdir(parents=True, exist_ok=True)
    (home.notes / "paging.md").write_text("---\ncreated: 2020-01-01\n---\nSort before paging.")
    web = serve()
    found = web.get("search?q=paging").text
    assert "<mark>paging</mark>" in found and "possibly stale" in found
    assert "Sort before" in web.get(html.unescape(re.search(r'note\?[^"]*', found)[0])).text
    assert names(web.get("search?q=loaf+recipe")) == []
    eventually(lambda: "embedded so far" not in web.get("search?q=loaf&by=meaning").text)
    assert names(web.get("search?q=loaf+recipe&by=meaning")) == ["bake"]
    assert names(web.get("search?q=servcie&by=meaning")) == ["deploy"]


@pytest.mark.parametrize(
    "name", ["a/../b?c=d&e#f", "100%41 +*", "技能:é", "lone-\ud800"], ids=ascii
)
def test_a_skill_of_any_name_can_be_opened_and_muted(configure, home, serve, name):
    configure('[embedding]\nbackend = "off"')
    (home.skills / "odd").mkdir(parents=True)
    text = f"---\nname: {json.dumps(name)}\ndescription: Bake bread.\n---\n"
    (home.skills / "odd/SKILL.md").write_text(text)
    web = serve()
    library = web.get("library")
    assert "Bake bread" in web.get(re.search(r'skill\?id=[^"]*', library.text)[0]).text
    assert "Muted" in web.post("mute", data={"skill": list(row_tokens(library).values())}).text


def test_a_deleted_skill_is_restored_from_its_page(deploy, sea, serve):
    sea.record()
    deploy.unlink()
    web = serve()
    address = html.unescape(re.search(r'skill/rollback[^"]*', web.get("skill?id=deploy").text)[0])
    web.post(address, data={"seen": value_of(web.get(address), "seen")})
    assert "Tag it first" in deploy.read_text()


def test_the_pages_work_with_no_model_and_no_graph(configure, deploy, serve):
    configure('[embedding]\nbackend = "off"\n[procedural]\nenabled = false')
    web = serve(settled=True)
    assert "by keywords alone" in web.post("", data={"message": "release the service"}).text
    assert "no embedding model" in web.get("search?q=bread&by=meaning").text
    assert all(web.get(path).is_success for path in ("library", "map", "skill?id=deploy"))


def test_pins_are_shown_in_the_library_and_on_the_skills_page(deploy, cli, serve):
    web = serve()
    cli("pin", "deploy", "--files", "<b>.tf")

    assert web.get("library").text.count(">pinned</span>") == 1
    assert "pinned with the files &lt;b&gt;.tf" in web.get("skill?id=deploy").text

"""The dashboard in Chromium."""

import json

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

BROKE_PROD = "the release broke prod, back it out"
MARKUP = "</textarea></pre></title>\"'><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}"
PAGES = ("library", "findings", "skill?id=rollback", "activity", "map", "search?q=release")


def test_typing_shows_the_candidates_and_one_click_teaches(starter_skills, serve, page, sea):
    page.goto(str(serve(settled=True).base_url))
    page.keyboard.type(BROKE_PROD, delay=5)
    expect(page.locator("[name=message][type=hidden]")).to_have_value(BROKE_PROD)
    expect(page.locator("#injection")).to_contain_text("Restore service first")
    page.locator("#wrong-rollback").click()
    expect(page.locator("#wrong-rollback")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#wrong-rollback")).to_be_focused()
    assert "rollback" not in sea.route(BROKE_PROD).activated

    page.keyboard.press("Enter")  # a second press takes the lesson back
    expect(page.locator("#injection")).to_contain_text("Restore service first")


def test_skills_are_found_and_muted_by_keyboard_alone(starter_skills, serve, page):
    page.goto(f"{serve().base_url}library")
    page.keyboard.press("/")
    page.keyboard.insert_text("flaky-tests")  # at once, so that no later answer redraws the table
    expect(page.locator("tbody tr", has_text="release-notes")).to_have_count(0)
    while page.evaluate("document.activeElement.dataset.name") != "flaky-tests":
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_label("For how long")).to_be_focused()
    page.keyboard.type("2h")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Muted flaky-tests until")
    expect(page.locator("[name=skill]:checked")).to_have_count(0)
    page.get_by_role("button", name="Unmute flaky-tests").press("Enter")
    expect(page.get_by_role("status")).to_have_text("Unmuted flaky-tests.")
    page.get_by_label("For how long").fill("3d")
    page.get_by_role("button", name="Mute flaky-tests").press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Muted flaky-tests until")
    expect(page.get_by_role("button", name="Unmute flaky-tests")).to_be_focused()


@pytest.mark.parametrize("width", [400, 1200])
def test_a_second_click_on_the_same_spot_takes_the_lesson_back(
    starter_skills, serve, page, cli, width
):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{serve().base_url}?about=flaky-tests")
    page.fill("#message", BROKE_PROD)
    button = page.locator("#right-flaky-tests")
    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    spot = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.click(*spot)
    expect(page.locator("#live .notice")).to_contain_text("Taught: flaky-tests")
    page.mouse.click(*spot)
    expect(page.locator("#live .notice")).to_contain_text("flaky-tests has forgotten")
    assert json.loads(cli("status", "flaky-tests", "--json").stdout)["examples"] == 0


def test_back_keeps_a_message_its_results_and_unsaved_topics(starter_skills, serve, page):
    page.goto(str(serve().base_url))
    page.locator(".suggestions button").first.click()
    page.wait_for_selector(".candidates")
    page.fill("#message", BROKE_PROD)
    expect(page.locator("#injection")).to_contain_text("Restore service first")
    kept = "location.href + JSON.stringify([history.state, sessionStorage, localStorage])"
    assert "broke" not in page.evaluate(kept)
    page.get_by_role("link", name="rollback", exact=True).click()
    page.fill("#hot", "blue penguin")
    page.fill("#cold", "blue penguin")
    page.get_by_role("button", name="Save topics").click()
    expect(page.locator("#topics [role=alert]")).to_contain_text("both hot and cold")
    page.fill("#cold", "red fox")
    page.get_by_role("link", name="Map").click()

    page.go_back()
    expect(page.locator("#cold")).to_have_value("red fox")
    page.get_by_role("button", name="Save topics").click()
    expect(page.get_by_role("status")).to_be_in_viewport()
    page.evaluate("history.go(-3)")
    expect(page.locator("#message")).to_have_value(BROKE_PROD)
    expect(page.locator("#injection")).to_contain_text("Restore service first")


def test_ticks_outlast_filters_sorting_and_back_at_400_pixels(starter_skills, serve, page):
    page.set_viewport_size({"width": 400, "height": 700})
    page.goto(f"{serve().base_url}library")
    page.get_by_label("Choose deploy").press("Space")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.type("soon")
    page.keyboard.press("Escape")
    for _ in range(12):
        page.keyboard.press("ArrowDown")
        box, bar = (page.locator(each).bounding_box() for each in (":focus", "#chosen"))
        assert box["y"] + box["height"] <= bar["y"]
    page.get_by_role("link", name="Skill", exact=True).click()
    page.get_by_label("Filter").fill("rollback")
    expect(page.get_by_label("Choose flaky-tests")).to_have_count(0)
    page.get_by_label("Choose rollback").check()
    page.get_by_role("link", name="rollback", exact=True).click()
    page.go_back()
    page.get_by_label("Filter").fill("flaky")
    expect(page.get_by_label("Choose rollback")).to_have_count(0)

    page.locator("#mute").click()
    expect(page.get_by_role("status")).to_contain_text('"soon" is not a length of time')
    page.get_by_label("For how long").fill("")
    page.locator("#mute").click()
    expect(page.get_by_role("status")).to_have_text("Muted deploy and rollback, until you unmute.")


def test_a_decision_appears_without_a_reload(starter_skills, serve, page, hook_turn):
    page.goto(f"{serve().base_url}activity")
    expect(page.get_by_text("No message yet")).to_be_visible()
    hook_turn(BROKE_PROD)
    expect(page.locator(".decisions")).to_contain_text("rollback")


def test_a_rollback_waits_for_its_confirmation(starter_skills, sea, serve, page):
    path = starter_skills / "rollback/SKILL.md"
    first = path.read_bytes()
    sea.record()
    path.write_text("---\nname: rollback\ndescription: Bake sourdough bread.\n---\n")
    sea.record()
    page.goto(f"{serve(settled=True).base_url}skill?id=rollback")
    expect(page.locator(".impact.harmful")).to_contain_text("lost")
    page.get_by_role("link", name="Roll back to 1.0.0").first.click()
    assert path.read_bytes() != first
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("status")).to_contain_text("Rolled back")
    assert path.read_bytes() == first


def test_markup_in_a_skill_a_note_or_a_message_shows_as_text(
    write_skill, home, sea, cli, hook_turn, serve, page
):
    name = "<img src=x onerror=alert(3)>"
    path = write_skill(name, f"Zebra {MARKUP}", f"# {MARKUP}\n", folder="odd", triggers=[MARKUP])
    write_skill("twin", f"Zebra {MARKUP}")
    sea.record()
    path.write_text(f"{path.read_text()}\nzebra {MARKUP}\n")
    home.notes.mkdir(exist_ok=True)
    (home.notes / "odd.md").write_text(f"# {MARKUP}\n\nzebra {MARKUP}")
    cli("teach", name, MARKUP)
    cli("mute", "twin", "--reason", MARKUP)
    hook_turn(MARKUP, agent=MARKUP)
    url = serve(settled=True).base_url

    def check(text):
        expect(page.locator("main")).to_contain_text(text)
        expect(page.locator("main img, main script")).to_have_count(0)

    page.goto(str(url))
    page.fill("#message", MARKUP)
    expect(page.locator("#injection")).to_contain_text(MARKUP)
    check(name)
    page.get_by_role("link", name=name).click()
    check(MARKUP)
    page.get_by_role("button", name="Try").click()
    expect(page.locator("#message")).to_have_value(MARKUP)
    page.goto(f"{url}map")
    check(name)
    for address in ("library", "skill?id=twin", "activity", "search?q=zebra", "note?name=odd"):
        page.goto(f"{url}{address}")
        check(MARKUP)


def test_every_page_fits_400_pixels_and_follows_the_colour_scheme(
    starter_skills, write_skill, hook_turn, serve, page
):
    write_skill("a" * 64, "Release " + "b" * 300)
    hook_turn(BROKE_PROD)
    url = serve(settled=True).base_url
    page.set_viewport_size({"width": 400, "height": 800})
    for address in (*PAGES, "skill?id=" + "a" * 64, ""):
        page.goto(f"{url}{address}")
        if not address:
            page.fill("#message", BROKE_PROD)
            page.wait_for_selector("#injection")
        assert page.evaluate("document.documentElement.scrollWidth") <= 400, address

    page.goto(f"{url}library")
    page.get_by_label("Choose rollback").check()
    assert page.get_by_label("Reason").bounding_box()["width"] > 120

    def brightness(scheme):
        page.emulate_media(color_scheme=scheme)
        return page.evaluate("+getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")

    assert brightness("dark") < 50 and brightness("light") > 200


def test_a_map_of_300_skills_names_each_once_with_no_two_names_colliding(
    configure, write_skill, serve, page
):
    configure('[embedding]\nbackend = "off"')
    for number in range(300):
        write_skill(f"skill-{number}", f"Handle topic{number // 6} and item{number}.")
    page.goto(f"{serve(settled=True).base_url}map")
    boxes = page.locator(".skill-map li a, .overview .title").evaluate_all(
        "names => names.map(name => name.getBoundingClientRect().toJSON())"
    )
    assert page.locator(".skill-map li a").count() == 300
    for place, one in enumerate(boxes):
        assert one["height"] >= 12
        assert not any(
            max(one["left"], other["left"]) < min(one["right"], other["right"])
            and max(one["top"], other["top"]) < min(one["bottom"], other["bottom"])
            for other in boxes[:place]
        )
    page.get_by_role("searchbox").fill("skill-299")
    expect(page.locator(".skill-map li.found")).to_have_count(1)

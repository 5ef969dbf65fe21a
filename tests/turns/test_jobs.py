"""The queue for background work."""

import threading

from sea.engine.jobs import Jobs


def test_a_job_that_gives_way_waits_while_a_message_is_being_answered():
    jobs, written = Jobs(), threading.Event()

    with jobs.answering():
        jobs.submit("lane", lambda: (jobs.give_way(60), written.set()))
        assert not written.wait(0.1)

    assert written.wait(30)


def test_recording_does_not_wait_for_ever(hooks, write_skill):
    write_skill("deploy", "Release a service.")

    with hooks.service.jobs.answering():
        hooks.say("/deploy")
        assert len(hooks.entries()) == 1


def test_a_lane_keeps_its_order_through_a_failure_and_holds_up_no_other():
    jobs, go_on, done = Jobs(), threading.Event(), []
    jobs.submit("slow", go_on.wait)
    failed = jobs.submit("slow", lambda: 1 / 0)
    for number in range(3):
        jobs.submit("slow", lambda number=number: done.append(number))

    assert (jobs.submit("other", lambda: "ran").result(30), done) == ("ran", [])
    go_on.set()

    assert jobs.wait("slow", 30)
    assert (done, type(failed.exception())) == ([0, 1, 2], ZeroDivisionError)

"""Nothing in a lab's file is lost, added or merged in silence, and each advice leads home."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from labs import CHOICES, OUTCOMES, TWO, advised, assert_holds, following, refusal, saved

from windvane.experiment import coding
from windvane.fit import read

NUMBERED = TWO.assign(trial=[*range(1, 9)] * 2)
TEXT = TWO.assign(note="ok").to_csv(index=False)


@pytest.mark.parametrize("name", ["PROLIFIC_PID", "workerId", "Versuchsperson", "Who was it"])
@pytest.mark.parametrize("table", [TWO, NUMBERED], ids=["plain", "numbered"])
def test_a_column_that_divides_people_is_named_whatever_it_is_called(tmp_path, name, table):
    path = saved(tmp_path, table.rename(columns={"participant": name}).assign(rt=range(16)))
    assert repr(name) in refusal(path)
    assert_holds(following(path))


def test_people_in_turn_or_named_only_once_are_not_merged(tmp_path):
    table = TWO.assign(vp=TWO.participant + "1").drop(columns="participant")
    assert_holds(following(table.iloc[np.arange(16).reshape(2, 8).T.ravel()]))
    once = table.assign(vp=table.vp.where(~table.vp.duplicated()))
    assert "Fill it in" in refusal(once, **advised(refusal(once)))


def test_one_persons_phases_are_no_people(tmp_path):
    table = TWO.rename(columns={"participant": "phase"})
    assert_holds(following(saved(tmp_path, table), 1), (16,))
    assert_holds(read(table.assign(block=np.arange(16) // 4), "reversal", restart="never"), (16,))
    assert_holds(read(table.assign(phase=[0.8] * 8 + [0.2] * 8), "reversal"), (16,))
    saved(tmp_path, table, "other.csv")
    assert "Columns not used: phase." in repr(read(tmp_path, "reversal"))


def test_groups_that_both_count_their_people_from_one_are_kept_apart():
    table = pd.concat([TWO.assign(group="patient"), TWO.assign(group="control")])
    assert_holds(following(table), (8,) * 4, CHOICES * 2, OUTCOMES * 2)
    sessions = following(table, **advised(refusal(table), 1))
    assert [*map(len, sessions.values())] == [16, 16]


@pytest.mark.parametrize("more", [{}, {"part": ["x"] * 8 + ["y"] * 8}])
def test_repeated_trial_numbers_become_blocks_or_people_as_the_user_says(more):
    table = NUMBERED.assign(participant="a", **more)
    blocks = following(table, restart="block")
    assert_holds(blocks, (16,))
    assert np.flatnonzero(blocks["a"].restarts).tolist() == [8]
    assert_holds(following(table, 1))
    uncounted = following(table, columns={"trial": ""}, where={"participant": "a"})
    assert np.flatnonzero(uncounted["a"].restarts).tolist() == [8]


def test_a_copied_row_is_not_taken_for_a_block():
    assert "remove any copy" in refusal(NUMBERED.iloc[[0, 1, 1, 2]])


def test_blocks_are_ordered_and_restart_as_the_user_says():
    table = TWO.assign(
        participant="a", session=[1] * 8 + [2] * 8, block=[9] * 4 + [10] * 4 + [1] * 8
    )
    table["trial"] = table.groupby(["session", "block"]).cumcount()
    shuffled = table.sample(frac=1, random_state=0)
    data = read(shuffled, "reversal", restart="never")
    assert_holds(data, (16,))
    assert data["a"].restarts is None
    assert "--restart block" in refusal(shuffled)
    for restart, starts in ("block", [4, 8]), ("session", [8]):
        rows = read(shuffled, "reversal", restart=restart)["a"]
        assert np.flatnonzero(rows.restarts).tolist() == starts
    assert read(data.table(), "reversal", restart="never").table().equals(data.table())
    assert "--column block=NAME" in refusal(TWO, restart="block")


def screens(column, kinds):
    fixations = TWO[["participant"]].assign(**{column: kinds[0]})
    return pd.concat([fixations, TWO.assign(**{column: kinds[1]})]).sort_index(kind="stable")


def test_a_jspsych_export_loads_with_the_advised_options(tmp_path):
    table = screens("task", ["fixation", "choice"]).rename(columns={"choice": "response"})
    table = table.assign(trial_type="html-keyboard-response", trial_index=range(32))
    data = following(saved(tmp_path, table.fillna({"response": "null"})))
    assert_holds(data)
    assert "Rows left out by their task: 16." in repr(data)


def test_a_gorilla_export_loads_with_the_advised_options(tmp_path):
    table = screens("Zone Type", ["fixation", "response_keyboard"])
    table = table.assign(**{"Trial Number": table.index % 8 + 1})
    table = table.rename(columns={"participant": "Participant Private ID", "choice": "Response"})
    header, *rows = table.to_csv(index=False).splitlines()
    text = "\n".join([header, "a,,,,BEGIN TASK", *rows, "b,,,,END TASK", "END OF FILE"])
    assert_holds(following(saved(tmp_path, text)))


def test_a_few_screens_are_told_from_a_few_missed_trials():
    trials = TWO.assign(screen="choice")
    welcome = pd.DataFrame({"participant": ["a"], "screen": "welcome"})
    assert_holds(following(pd.concat([welcome, trials])))
    trials.loc[3, ["choice", "screen"]] = None, "timeout"
    assert "Missed, and so not scored: 1" in repr(read(trials, "reversal"))
    assert "'timeout' count as missed" in repr(read(trials, "reversal"))


def test_rows_are_chosen_by_value_and_never_by_code():
    table = TWO.assign(phase=["Practice"] * 2 + [1, 2] * 7)
    for where in {"phase": "1,2"}, {"Phase": [1.0, 2]}, {"phase!": "practice"}:
        assert_holds(read(table, "reversal", where=where), (6, 8), CHOICES[2:], OUTCOMES[2:])
    assert "Did you mean 'practice'" in refusal(table, where={"phase": "practise"})
    assert "no column 'phase > 0'" in refusal(table, where={"phase > 0": True})


@pytest.mark.parametrize(
    "pattern",
    [
        "sub-{0}_task-reversal_run-{1}_events.tsv",
        "sub-{0}/ses-{1}/func/sub-{0}_ses-{1}_task-reversal_events.tsv",
        "{0}_run{1}.csv",
        "{0} Session {1}.csv",
    ],
)
def test_a_persons_runs_are_joined_in_order(tmp_path, pattern):
    for start, run in zip(range(0, 16, 4), [2, 10, 2, 10], strict=True):
        rows = NUMBERED.iloc[start : start + 4].assign(trial=range(4))
        saved(
            tmp_path, rows.drop(columns="participant"), pattern.format(rows.participant[start], run)
        )
    data = read(tmp_path, "reversal", restart="session" if "ses" in pattern.lower() else "block")
    assert_holds(data)
    assert [rows.restarts.sum() for rows in data.values()] == [1, 1]


def test_files_that_differ_only_in_a_session_number_may_be_people(tmp_path):
    for number, (_, rows) in enumerate(TWO.groupby("participant")):
        saved(tmp_path, rows.drop(columns="participant"), f"session_{number}.csv")
    assert_holds(following(tmp_path))
    assert_holds(following(tmp_path, **advised(refusal(tmp_path), 1)), (16,))


def test_bids_files_of_another_task_are_not_mixed_in(tmp_path):
    for name, rows in TWO.groupby("participant"):
        saved(tmp_path, rows[["choice", "outcome"]], f"sub-{name}_task-cards_events.tsv")
        saved(tmp_path, "onset\tduration\n0\t1\n", f"sub-{name}_task-rest_events.tsv")
    assert_holds(read(tmp_path, "reversal"))
    saved(tmp_path, TWO[["choice", "outcome"]], "sub-a_task-slots_events.tsv")
    assert_holds(following(tmp_path))


def test_one_name_in_two_files_is_sessions_or_people_as_the_user_says(tmp_path):
    for name, rows in TWO.groupby("participant"):
        saved(tmp_path, rows.assign(participant=1), f"{name}.csv")
    saved(tmp_path, "notes", "more.txt")
    assert_holds(following(tmp_path), (16,))
    assert_holds(following(tmp_path, 1))
    assert "not read unless you name them: more.txt" in repr(following(tmp_path))


@pytest.mark.parametrize(
    "change",
    [
        {"choice": TWO.choice + 1},
        {"outcome": TWO.outcome + 1},
        {"outcome": 2 * TWO.outcome - 1},
        {"choice": TWO.choice.map({0: "Left key", 1: "right"})},
        {"outcome": TWO.outcome.map({0: "loss", 1: "win"})},
        {"outcome": TWO.outcome.map({0: "incorrect", 1: "correct"})},
    ],
    ids=lambda change: f"{[*change]}",
)
def test_the_advised_codes_are_the_files_own(change):
    assert_holds(following(TWO.assign(**change)))


def test_the_advice_on_missed_trials_and_on_numbers_leads_home():
    table = pd.concat([TWO, pd.DataFrame([["b", 99, 0]], columns=TWO.columns)])
    assert following(table).table().choice.tolist() == [*CHOICES, pd.NA]
    table = table.assign(choice=(table.choice + 1) % 100)
    assert following(table, missing=0).table().choice.tolist() == [*CHOICES, pd.NA]
    practice = pd.concat([NUMBERED[:1].assign(trial="practice"), NUMBERED])
    assert_holds(following(practice))
    assert_holds(following(TWO.assign(correct=range(16)), 1))


def test_hbayesdms_two_step_layout_holds_the_state_in_the_second_choice(tmp_path):
    table = pd.DataFrame(
        {"level1_choice": [1, 1, 2, 2], "level2_choice": [1, 4, 3, 2], "reward": 1}
    )
    path = saved(tmp_path, table.assign(subjID=1).to_csv(sep="\t", index=False), "data.txt")
    renamed = table.set_axis(["choice1", "choice2", "reward"], axis=1).assign(choice1=[0, 0, 1, 1])
    codes = {"choice2": [1, 2, 3, 4]}
    for data in read(path, "two-step"), read(renamed, "two-step", codes=codes):
        found = data.table()[["choice1", "state", "choice2"]].to_numpy(int).T.tolist()
        assert found == [[0, 0, 1, 1], [0, 1, 1, 0], [0, 1, 0, 1]]
    assert following(renamed, task="two-step").table().state.tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace("ok", '"oops', 1), "row 2 is not well-formed"),
        (TEXT.replace("ok", '"one', 1).replace("ok", 'two"', 1), "row 2, column 'note' holds"),
    ],
)
def test_a_stray_quote_swallows_no_rows(tmp_path, text, message):
    assert message in refusal(saved(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        ("Study 4\n" + TEXT, "above the header were skipped: data row 1"),
        (TEXT.replace("\nb", "\n,,,\nb", 1), "are not missed trials: data row 10"),
        (TEXT.replace("\nb", "\nparticipant,choice,outcome,note\nb", 1), "repeat the header"),
        (TEXT.replace("ok", '"two\nlines"', 1), "several lines: data row 2"),
        (TEXT.replace(",ok", "", 1), "fewer cells.*data row 2"),
        (TEXT, "Columns not used: note."),
    ],
)
def test_whatever_is_passed_over_is_mentioned(tmp_path, text, remark):
    data = read(saved(tmp_path, text), "reversal")
    assert_holds(data)
    assert pd.Series([repr(data)]).str.contains(remark).all()


def test_names_that_are_nearly_one_are_asked_about(tmp_path):
    assert list(following(saved(tmp_path, TEXT.replace("\nb", "\nA")))) == ["a", "A"]


def workbook(folder, change):
    book = openpyxl.Workbook()
    for row in [TWO.columns.tolist(), *TWO.to_numpy().tolist()]:
        book.active.append(row)
    change(book, book.active)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def rewritten(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in part for part in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(old, new))
    return path


def test_a_formula_is_read_only_if_its_value_was_saved(tmp_path):
    path = workbook(tmp_path, lambda _, sheet: sheet.__setitem__("C3", "=B3"))
    assert "row 3, column 'outcome' is a formula" in refusal(path)
    with zipfile.ZipFile(path) as archive:
        text = archive.read("xl/worksheets/sheet1.xml")
    empty = text[text.index(b"</f>") :].partition(b"</c>")[0]
    assert "is a formula" in refusal(rewritten(path, empty, b"</f><v>0</v>"))  # a stand-in
    assert_holds(read(rewritten(path, b"</f><v>0</v>", b"</f><v>1</v>"), "reversal"))


def test_what_a_workbook_hides_is_refused_or_mentioned(tmp_path):
    def hide_row(_, sheet):
        sheet.row_dimensions[5].hidden = True

    def hide_more(book, sheet):
        book.copy_worksheet(sheet).sheet_state = "hidden"
        book.create_sheet("notes").append(["a pilot"])
        sheet.column_dimensions["B"].hidden = True
        sheet.merge_cells("A2:A9")

    assert "row 5 is hidden" in refusal(workbook(tmp_path, hide_row))
    data = read(workbook(tmp_path, hide_more), "reversal")
    assert_holds(data)
    for told in "Hidden sheets were not read", "book/notes", "'choice' of book", "Merged cells":
        assert told in repr(data)


@pytest.mark.parametrize("nothing", ["", "None", "null"])
def test_a_blank_may_be_a_response_held_back_or_a_reward_that_did_not_come(tmp_path, nothing):
    held = TWO.assign(stimulus=0, choice=TWO.choice.map({0: nothing, 1: "space"}))
    assert_holds(following(saved(tmp_path, held), task="go-no-go"))
    unpaid = saved(tmp_path, TWO.assign(outcome=TWO.outcome.map({0: nothing, 1: 1})))
    for task in "reversal", "bandit":
        assert_holds(following(unpaid, task=task))
    unseen = read(unpaid, "reversal", codes={"outcome": [0, 1]}).values()
    assert sum(trials.choices for trials in unseen) == 16
    assert np.concatenate([trials.feedback for trials in unseen]).tolist() == OUTCOMES


def test_psychopys_rows_for_other_routines_are_pointed_out(tmp_path):
    table = TWO.assign(thisN=[*range(8)] * 2, rt=0.5)
    path = saved(tmp_path, pd.concat([table[["participant"]][:1], table.astype(object)]))
    assert_holds(read(path, "reversal", **advised(repr(read(path, "reversal")))))
    assert_holds(following(path, columns={"trial": "thisN"}))


def test_practice_is_pointed_out_whether_or_not_the_count_starts_again():
    main = NUMBERED.assign(phase="main")
    both = pd.concat([main[:3].assign(phase="Practice"), main])
    assert_holds(following(both))
    assert_holds(following(both.drop(columns="trial")))


@pytest.mark.parametrize(
    ("choice", "outcome", "times"), [(0, 0, 12), ("timeout", 0, 1), (1, -999, 2)]
)
def test_a_mark_of_missed_trials_is_neither_an_option_nor_an_amount(choice, outcome, times):
    marked = pd.DataFrame({"participant": "b", "choice": [choice] * times, "outcome": outcome})
    data = following(pd.concat([TWO.assign(choice=TWO.choice + 1), marked]), task="bandit")
    assert (data.world.options, data.world.low, data.world.high) == (("1", "2"), 0, 1)
    assert [rows.choices for rows in data.values()] == [8, 8]


@pytest.mark.parametrize(("first", "loss", "win"), [(1, -1, 1), (1, -25, 25), (0, 0, 1)])
def test_hbayesdms_reversal_layout_is_told_from_a_plain_table_by_its_codes(first, loss, win):
    table = TWO.assign(choice=TWO.choice + first, outcome=TWO.outcome.map({0: loss, 1: win}))
    assert_holds(read(table.rename(columns={"participant": "subjID"}), "reversal"))


def test_an_accent_is_the_same_however_it_is_stored():
    data = read(TWO.assign(participant=["Zo\u00eb", "Zoe\u0308"] * 4 + ["b"] * 8), "reversal")
    assert_holds(data)


def test_advised_codes_leave_a_known_word_in_its_place():
    table = pd.DataFrame({"tone": "low", "response": ["zuo", "right"], "result": "food"})
    assert advised(refusal(table, "levers")) == {"codes": {"response": ["zuo", "right"]}}


@pytest.mark.parametrize("text", ["choice=Key press", r"file=run\1", "x=`a b` * 2", "pay=$1"])
def test_advice_on_windows_has_the_only_quotes_that_cmd_knows(text, monkeypatch):
    monkeypatch.setattr(coding.sys, "platform", "win32")
    assert coding.quoted(text) == f'"{text}"'

from napari_ocm_lbp.features.families.network import network_in
from napari_ocm_lbp.plugin import dialogs
from napari_ocm_lbp.workbench import network


def test_the_checkbox_asks_before_it_gets_anything(user, folder, tiny_folder, monkeypatch):
    dock, session, questions, set_up = user.open_dock(), user.session, [], []
    session.open_study(folder)
    user.settle()
    session.document.configure(network=str(tiny_folder))
    monkeypatch.setattr(network, "what_is_missing", lambda _: None if set_up else "It is 88 MB.")
    monkeypatch.setattr(network, "set_up", set_up.append)
    answers = iter([False, True])
    monkeypatch.setattr(dialogs, "confirm", lambda _, text: questions.append(text) or next(answers))
    user.step(3)
    box = dock.train.network
    user.click(box)
    assert (box.value, set_up, session.study.settings.features) == (False, [], "mlbp")
    assert questions[0].startswith("It is 88 MB.")
    user.click(box)
    assert box.value
    assert network_in(session.learner.mapped.model.extraction.features)

import pytest


def test_opening_and_closing(drmaa, contact):
    session = drmaa.Session()
    assert (str(session.version), session.contact) == ("1.0", "slurm")
    assert session.drmaaImplementation.startswith("pydrmaa-slurm")
    for call in (session.exit, lambda: session.jobStatus("1"), lambda: session.runJob(drmaa.JobTemplate())):
        with pytest.raises(drmaa.NoActiveSessionException, match=r"^code 5: "):
            call()
    with drmaa.Session(contact):
        assert (session.contact, session.drmsInfo[:6]) == (contact, "SLURM ")
        with pytest.raises(drmaa.errors.AlreadyActiveSessionException, match=r"^code 11: "):
            session.initialize(contact)


def test_the_environment_chooses_the_default_contact(drmaa, contact, monkeypatch):
    monkeypatch.setenv("PYDRMAA_SLURM_CONTACT", contact)
    with drmaa.Session("") as session:
        assert session.contact == contact


def test_without_slurm_no_job_runs_here_unasked(drmaa, monkeypatch):
    monkeypatch.setenv("PATH", "/absent")
    with pytest.raises(drmaa.DrmsInitException, match=r"sbatch.*\bsim\b"):
        drmaa.Session.initialize()


def test_an_unknown_contact_lists_the_known_ones(drmaa):
    with pytest.raises(drmaa.InvalidContactStringException, match=r"'slrum'.*slurm, sim"):
        drmaa.Session.initialize("slrum")


def test_attributes_read_back_as_they_were_set(drmaa):
    values = {"nativeSpecification": " -shell yes", "outputPath": ":$drmaa_hd_ph$/é", "joinFiles": True}
    values |= {"args": ["b", "", "a"], "jobEnvironment": {"A": "x=y"}, "email": ["a@example.org"], "blockEmail": False}
    with drmaa.JobTemplate(**values, hardWallclockTimeLimit=b"1:30") as template:
        assert {name: getattr(template, name) for name in values} == values
        assert (template.hardWallclockTimeLimit, template.softWallclockTimeLimit, template.jobName) == (5400, 0, "")
        template.outputPath = None
        assert template.outputPath == ""
        assert len(template.attributeNames) == 18


@pytest.mark.parametrize(
    ("attributes", "code", "words"),
    [
        ({"remoteCommand": ""}, 14, "remoteCommand"),
        ({"native": "--mem=lots"}, 14, "--mem.*lots"),
        ({"native": "--cpus-per-taks=2"}, 17, "(?is)cpus-per-taks.*did you mean --cpus-per-task"),
        ({"jobCategory": "absent"}, 14, "absent"),
        ({"startTime": "noonish"}, 13, "startTime"),
        ({"hardWallclockTimeLimit": b""}, 13, "pass bytes"),
        ({"softWallclockTimeLimit": b"120", "hardWallclockTimeLimit": b"60"}, 15, "softWallclockTimeLimit"),
        ({"outputPath": ":$drmaa_incr_ph$"}, 14, "bulk"),
    ],
)
def test_bad_input_names_its_cause_and_submits_nothing(jobs, attributes, code, words):
    with pytest.raises(jobs.drmaa.errors.DrmaaException, match=words) as raised:
        jobs.submit(**attributes)
    assert str(raised.value).startswith(f"code {code}: ")
    with pytest.raises(jobs.drmaa.InvalidJobException):
        jobs.wait(jobs.session.JOB_IDS_SESSION_ANY, 0)

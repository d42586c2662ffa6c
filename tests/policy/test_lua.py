"""The adapter's own rules. test_against_slurmctld.py has those that it shares with Slurm."""

import logging
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.jobs import passes_in_a_fork

from pydrmaa_slurm import DrmsInitException, JobTemplate, explain
from pydrmaa_slurm.policy import LuaPolicy, Site
from pydrmaa_slurm.policy.lua import interpreter

COUNTER = "count = (count or 0) + 1 slurm.log_user('%d', count)"


def verdict(policy, native="", **options):
    return explain(native, policy=policy, **options).verdict


def said(policy, native="", **options):
    return "\n".join(verdict(policy, native, **options).messages)


@pytest.mark.parametrize(
    ("release", "expected"),
    [
        ("22.05", "gres:gpu:2 nil 6"),
        ("23.02.8", "gres:gpu:2 nil 4294967294"),
        ("23.11", "gres/gpu:2 cpu:4 6"),
        ("24.05", "gres/gpu:2 cpu=4 6"),
    ],
)
def test_the_release_decides_spellings_and_counts(script, release, expected):
    path = script("slurm.log_user('%s %s %.0f', job.gres, tostring(job.tres_per_task), job.num_tasks)")
    native = "--gres=gpu:2 -c 4 -N 2 --ntasks-per-node=3"
    assert said(LuaPolicy(path, release=release), native) == expected
    assert said(LuaPolicy(path), native, site=Site(release=release)) == expected


def test_the_lua_version_follows_the_release_the_syntax_and_the_setting(script):
    path = script("slurm.user_msg(_VERSION .. ' ' .. job.min_cpus)")
    assert said(LuaPolicy(path)) == "Lua 5.1 1"
    assert said(LuaPolicy(path, release="24.11")) == "Lua 5.4 1.0"
    assert said(LuaPolicy(path, lua="5.2")) == "Lua 5.2 1"
    path = script("slurm.log_user('%d', job.bitflags & slurm.SPREAD_JOB)")
    assert said(LuaPolicy(path), "--spread-job") == "256"
    with pytest.raises(DrmsInitException, match=r"job_submit\.lua:3:"):
        LuaPolicy(path, lua="5.1")


def test_what_is_given_overrides_the_cluster(lua):
    policy = lua(
        "slurm.log_user('%s %s %s %s %d %d', slurm.CLUSTER_NAME, next(part_list), job.default_account, job.default_qos,"
        " slurm.reservations.r.node_cnt, slurm.get_qos_priority('high'))",
        partitions={"mine": {}},
    )
    site = Site(
        cluster_name="big",
        partitions={"theirs": {}},
        reservations={"r": {"node_cnt": 2}},
        default_account="lab",
        accounts={"lab": {"default_qos": "low"}, "other": {"default_qos": "high"}},
        qos_priorities={"high": 9},
    )
    assert said(policy, site=site) == "big mine lab low 2 9"
    assert said(policy, "-A other", site=site) == "big mine lab high 2 9"


@pytest.mark.parametrize(
    ("body", "native", "changes"),
    [
        ("job.partition = job.partition job.time_limit = job.time_limit job.gres = job.gres or ''", "-p a", {}),
        ("job.priority = 0", "", {"hold": True}),
        ("job.priority = slurm.NO_VAL", "-H", {"hold": False}),
        ("job.priority = 7", "--priority=9 --reboot", {"other_options": ("--reboot", "--priority=7")}),
        ("job.cpus_per_task = 2", "-c 4", {"cpus_per_task": 2}),
        ("job.min_mem_per_cpu = 5", "-G 1 --mem-per-gpu=9", {"mem_per_cpu": 5, "mem_per_gpu": None}),
        ("job.time_limit = 0", "", {"time_limit": 1}),
        ("job.std_out = '/a/50%/%j'", "", {"stdout": "/a/50%%/%j"}),
        ("job.name = '$(x) \"é\"\\n--wrap'", "", {"name": '$(x) "é"\n--wrap'}),
        ("job.environment.B = job.environment.A .. 2", "--export=A=1", {"environment": (("A", "1"), ("B", "12"))}),
    ],
)
def test_writes_reach_the_descriptor(lua, body, native, changes):
    result = verdict(lua(body), native)
    assert (result.accepted, result.changes) == (True, changes)


def test_a_rewritten_script_is_what_runs(lua):
    policy = lua("job.script = job.script:gsub('\\n', '\\necho first\\n', 1)")
    job = explain(JobTemplate(remoteCommand="echo", args=["a b"]), policy=policy).descriptor
    assert job.command == ("/bin/bash", "-c", "#!/bin/bash\necho first\nexec -- echo 'a b'\n")


def test_a_write_that_no_option_can_carry_is_reported_once(lua, caplog):
    policy = lua("job.admin_comment = 'x' job.num_tasks = 2 job.min_cpus = 2")
    assert [verdict(policy).changes for _ in range(2)] == [{"ntasks": 2}] * 2
    assert [record.args[1] for record in caplog.records] == ["admin_comment"]


def test_bytes_that_are_not_utf8_pass_through(lua):
    result = verdict(lua("job.account = job.comment .. '\\255'"), shlex.join(["--comment=\udcfe"]))
    assert result.changes == {"account": "\udcfe\udcff"}


def test_an_error_that_we_do_not_list_still_refuses(lua):
    assert verdict(lua("return slurm.ESLURM_X11_NOT_AVAIL", release="23.02")).reason == "ESLURM_X11_NOT_AVAIL"
    assert verdict(lua("return slurm.ESLURM_X11_NOT_AVAIL", release="22.05")).accepted


def test_the_controllers_log_goes_to_ours(lua, caplog, capfd):
    caplog.set_level(logging.DEBUG, "pydrmaa_slurm.policy")
    body = "slurm.log_error('%s', 1) slurm.log_info('2') slurm.log_debug4('3') print(4, nil) io.write('5') return 0"
    assert verdict(lua(body)).messages == ()
    logged = [(record.levelname, record.args[1]) for record in caplog.records]
    assert logged == [("ERROR", "1"), ("INFO", "2"), ("DEBUG", "3"), ("INFO", "4\tnil")]
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("local x = job.partition .. 'x'", "attempt to concatenate"),
        ("job.partition = nil", "job_desc.partition (string expected, got nil)"),
        ("job.time_limit = 'long'", "job_desc.time_limit (number expected, got string)"),
        ("slurm.log_user('%d', 'x')", "bad argument"),
        ("error({})", "a table value"),
        ("error('bare', 0)", "bare"),
        ("require('absent')", "module 'absent' not found"),
        ("os.exit(0)", "os.exit"),
        ("coroutine.yield()", "yield"),
        ("local function f() return 1 + f() end f()", "stack overflow"),
    ],
)
def test_an_error_refuses_the_job_with_file_and_line(lua, body, cause):
    result = verdict(lua(f"slurm.log_user('before') job.account = 'a' {body}"))
    assert (result.accepted, result.changes, result.messages[0]) == (False, {}, "before")
    assert "job_submit.lua:3: " in result.messages[1]
    assert cause in result.messages[1]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("function slurm_job_submit() end", "slurm_job_modify is missing"),
        ("", "slurm_job_submit is missing"),
        ("\nerror('early')", "job_submit.lua:2: early"),
        ("return slurm.ERROR", "returned -1 on load"),
    ],
)
def test_a_script_that_slurm_would_not_load_refuses_every_job(source, cause):
    Path("job_submit.lua").write_text(source)
    policy = LuaPolicy("job_submit.lua")
    for result in (verdict(policy), verdict(policy)):
        assert not result.accepted
        assert cause in result.messages[0]


@pytest.mark.parametrize(
    ("path", "options", "cause"),
    [
        ("absent.lua", {}, "absent.lua: No such file"),
        (".", {}, "Is a directory"),
        ("/dev/zero", {}, "larger than the limit"),
        ("job_submit.lua", {}, "job_submit.lua:3: "),
        ("job_submit.lua", {"release": "new"}, "looks like 23.11"),
        ("job_submit.lua", {"lua": "6"}, "one of '5.1'"),
    ],
)
def test_bad_arguments_are_named(script, monkeypatch, path, options, cause):
    monkeypatch.setattr(interpreter, "MAX_MEMORY_BYTES", 2**22)
    script("if if")
    with pytest.raises(DrmsInitException, match=cause):
        LuaPolicy(path, **options)


def test_without_lupa_the_extra_is_named(script, monkeypatch):
    monkeypatch.setitem(sys.modules, "lupa.lua51", None)
    with pytest.raises(DrmsInitException, match=r"pydrmaa-slurm\[lua\]"):
        LuaPolicy(script(""))


def test_modules_are_found_beside_the_script_however_it_was_saved(script):
    path = script("slurm.user_msg(words.text .. deep)", "words, deep = require 'words', require 'a.b'", "o?d;/s.lua")
    path.write_bytes(b"\xef\xbb\xbf#!/bin/env lua\r\n" + path.read_bytes().replace(b"\n", b"\r\n"))
    (path.parent / "words.lua").write_bytes(b"\xef\xbb\xbf#!/bin/env lua\r\nreturn { text = 'caf\xc3\xa9' }\r\n")
    (path.parent / "a/b").mkdir(parents=True)
    (path.parent / "a/b/init.lua").write_text("return '!'")
    assert said(LuaPolicy(path)) == "café!"
    (path.parent / "words.lua").rename("words.lua")
    assert "module 'words' not found" in said(LuaPolicy(path))


@pytest.mark.parametrize(
    "body",
    [
        "while true do end",
        "while true do pcall(function() while true do end end) end",
        "while true do xpcall(function() while true do end end, function() while true do end end) end",
        "while true do coroutine.resume(coroutine.create(function() while true do end end)) end",
        "coroutine.wrap(function() while true do end end)()",
        "while true do slurm.log_user('again') end",
        "while true do os.execute('sleep 0.1') end",
    ],
)
def test_an_endless_loop_is_stopped(script, monkeypatch, body):
    monkeypatch.setattr(interpreter, "MAX_SECONDS", 0)  # until the clock's next second
    path = script(f"if job.comment then {body} end")
    policies = [LuaPolicy(path, lua=version) for version in ("5.1", "5.4")]
    with ThreadPoolExecutor() as pool:
        for result in pool.map(lambda policy: verdict(policy, "--comment=loop"), policies):
            assert not result.accepted
            assert "job_submit.lua:3: the script was stopped" in result.messages[-1]
            assert len(result.messages) <= 1001


@pytest.mark.parametrize("body", ["s = 'x' while true do s = s .. s end", "t = {} while true do t = { t } end"])
def test_runaway_memory_is_stopped_and_the_next_job_is_served(lua, monkeypatch, body):
    monkeypatch.setattr(interpreter, "MAX_MEMORY_BYTES", 2**22)
    policy = lua(f"{COUNTER} if job.comment then {body} end")
    result = verdict(policy, "--comment=grow")
    assert not result.accepted
    assert result.messages[-1].endswith("not enough memory: the limit is 4 MiB")
    assert said(policy) == "1"


def test_nothing_of_python_can_be_reached(lua):
    walk = """
        local seen, found = {}, {}
        local function walk(value, path)
            if type(value) == 'userdata' and not io.type(value) then found[#found + 1] = path end
            if value == nil or value ~= value or seen[value] then return end
            seen[value] = true
            walk(getmetatable(value), path .. '<meta>')
            if type(value) == 'table' then
                for key, item in next, value do walk(item, path .. '.' .. tostring(key)) end
            end
        end
        walk({ _G, job, job.environment, job.argv, part_list }, '')
        assert(seen[string.rep] and #found == 0, found[1])
        assert(not (python or pcall(require, 'python') or package.loadlib))
        assert(not (debug.getregistry or debug.getupvalue or debug.getlocal or require('debug').sethook))
    """
    result = verdict(lua(walk, partitions={"main": {}}, reservations={"r": {}}))
    assert (result.accepted, result.messages) == (True, ())


def test_a_script_may_reuse_the_standard_names_and_forbid_undefined_ones(lua):
    prelude = "type, pairs, table, tostring, debug = 1, 2, 3, 4, nil"
    strict = "setmetatable(_G, { __index = function(_, name) error('undefined ' .. name) end })"
    policy = lua("job.account = 'a' slurm.log_user('fine')", f"{prelude} {strict}")
    assert [(said(policy), verdict(policy).changes)] == [("fine", {"account": "a"})]


def test_the_script_is_loaded_once_for_all_threads_and_forks(lua):
    policy = lua(f"{COUNTER} job.account = job.name")

    def check(index):
        result = verdict(policy, f"-J job{index}")
        assert result.changes == {"account": f"job{index}"}
        return int(*result.messages)

    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(check, range(300))
        assert passes_in_a_fork(lambda: check(0))
        assert sorted(counts) == list(range(1, 301))

import pytest

from native_spec_grammar import OPTIONS, Gres, SpecError, Term, parse, render
from native_spec_grammar.limits import MAX_LENGTH


def canonical(text):
    return " ".join(render(parse(text).fields))


@pytest.mark.parametrize(
    ("text", "means"),
    [
        ("", ""),
        ("-n4 -c 2 --mem 4G --tmp=1k", "--ntasks=4 --cpus-per-task=2 --mem=4096 --tmp=1"),
        ("-HOn2", "--ntasks=2 --overcommit --hold"),
        ("--part=a --cpus-per-t 2 --tasks-per=3", "--partition=a --cpus-per-task=2 --ntasks-per-node=3"),
        ("--res=r --extra-n=2 --extra=x", "--reservation=r --extra-node-info=2 --extra=x"),
        ("--nice --exclusive=USER -koff", "--exclusive=user --nice=100 --no-kill=off"),
        ("-n1 -n2 --requeue --no-requeue", "--ntasks=2 --no-requeue"),
        ("--mail-type=END --mail-type fail", "--mail-type=END,fail"),
        ("--cores-per-socket=4 -B 2 --threads-per-core=1", "--extra-node-info=2 --threads-per-core=1"),
        ("-J --hold", "--job-name=--hold"),
        ("""--comment="a \\"b\\" \\c"'d e'\\ f""", '--comment=a "b" \\cd e f'),
        ("\ufeff-n 1\r\n\r\n\t-c\u00a02 \\\r\n -H\r\n", "--ntasks=1 --cpus-per-task=2 --hold"),
        ("-C '' --exclude= --gres= -d '' -A ''", ""),
        ("--x11 --spank=a=b -v", "--verbose --x11 --spank=a=b"),
        ("-J {rule}", "--job-name={rule}"),
        # slurm-drmaa's dialect
        ("--share --job_name=x --time_limit=1:30", "--job-name=x --oversubscribe --time=90"),
        ("-t 24:00 --time-min=0:05", "--time=1440 --time-min=5"),
        ("-N 1=2 -n 3 --ntasks=0", "--nodes=1-2"),
        ("--gres=gres:gpu:1,gres/nic", "--gres=gpu:1,nic"),
        ("--mem=3891.2 --tmp=.5g", "--mem=3892 --tmp=512"),
        ("--mem=100 --mem-per-cpu=200", "--mem-per-cpu=200"),
        ("--mem-per-cpu=200 --mem=1G", "--mem=1024"),
        ("--mem-per-cpu=100 --mem=100", "--mem-per-cpu=100"),
        ("--mem=100 --mem-per-cpu=100", "--mem=100"),
    ],
)
def test_reading(text, means):
    assert canonical(text) == means


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("90", 90), ("0:0:1", 1), ("1:02:03", 63), ("2-3", 3060), ("2-3:4", 3064), ("00:120:00", 120), ("infinite", 0)],
)
def test_time_limits(text, minutes):
    assert parse(f"-t {text}").fields == {"time_limit": minutes}


def test_each_dialect_reading_is_noted():
    assert len(parse("--share -t 1:00 -N1=1 -n0 --gres=gres:gpu --mem=1.5 --mem-per-cpu=1").notes) == 7
    assert parse("-s -t 60 -N1-1 --gres=gpu --mem=2").notes == ()


def test_typed_values():
    fields = parse(
        "-N 2,4-8:2 -w 'r[1-2]n[08-09],x' --gres=gpu:1g.5gb:2,tmp:1k,nic -G a100:3 -B '*:4' -C 'a&[b*2|(c,d)]'"
        " -d afterok:1:2_3?after:4+5 -a 1-7:3,0%2 --signal=b:sigusr1 --cpu-bind=v,mask_cpu:f,0x30*2"
        " --mem-bind=prefer,map_mem:1,0 --export=ALL,A=1,B"
    ).fields
    assert (fields["nodes"].minimum, fields["nodes"].maximum) == (2, 8)
    assert list(fields["nodelist"].names()) == ["r1n08", "r1n09", "r2n08", "r2n09", "x"]
    assert fields["gres"].items == (Gres("gpu", "1g.5gb", 2), Gres("tmp", None, 1024), Gres("nic", None, 1))
    assert fields["gpus"].items == (Gres("gpu", "a100", 3),)
    assert (fields["topology"].sockets, fields["topology"].cores, fields["topology"].threads) == (None, 4, None)
    group = (Term("b", count=2), Term((Term("c"), Term("d")), "|"))
    assert fields["constraint"].terms == (Term("a"), Term(group, bracketed=True))
    conditions = [(each.type, each.job, str(each.tasks), each.delay) for each in fields["dependency"].conditions]
    assert conditions == [("afterok", "1", "None", 0), ("afterok", "2", "3", 0), ("after", "4", "None", 5)]
    assert fields["dependency"].any_of
    assert (fields["array"].indices(), fields["array"].throttle) == ([0, 1, 4, 7], 2)
    assert (fields["signal"].number, fields["signal"].seconds, fields["signal"].batch_only) == (10, 60, True)
    assert (fields["cpu_bind"].type, fields["cpu_bind"].entries) == ("mask_cpu", ((15, 1), (48, 2)))
    assert (fields["mem_bind"].flags, fields["mem_bind"].entries) == ({"prefer"}, ((1, 1), (0, 1)))
    assert fields["export"].without_values().text == "ALL,A,B"


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("-n 2 --mem=lots -H", "--mem=lots", "--mem cannot take the value 'lots': expected a size"),
        ("-c 70000", "-c 70000", "(--cpus-per-task)"),
        ("-n \u0664", "-n \u0664", "whole number"),
        ("-n=4", "-n=4", "takes no ="),
        ("-H -t", "-t", "needs a value"),
        ("--hold=yes", "--hold=yes", "takes no value"),
        ("--ex", "--ex", "ambiguous: --extra-node-info, --exclusive"),
        ("-n 2 job.sh", "job.sh", "neither an option nor"),
        ("--nice 5", "5", "attached with ="),
        ("--partiton main", "main", "did you mean --partition?"),
        ("-mem=4G", "-mem=4G", "did you mean --mem?"),
        ("--comment='open", "'open", "never closed"),
        ("-p a \u2013-mem=1", "\u2013-mem=1", "en dash"),
        ("--cpus\u2013per\u2013task=1", "--cpus\u2013per\u2013task=1", "en dash"),
        ("--comment=\u201ca b\u201d", "b\u201d", "typographic quote"),
        ("--mem={resources.mem_mb}", "--mem={resources.mem_mb}", "never filled in"),
        ("-p {queue}", "-p {queue}", "never filled in"),
        ("#SBATCH -n 1", "#SBATCH", "without #SBATCH"),
        ("-n1 : -n2", ":", "heterogeneous"),
        ("-V", "-V", "--export=ALL"),
        ("-cwd", "-cwd", "--chdir"),
        ("-pe smp 4", "smp", "--cpus-per-task"),
        ("-l h_vmem=4G", "-l", "--mem"),
        ("--wra=ls", "--wra=ls", "remoteCommand"),
        ("-HW", "-HW", "--wait"),
        ("--gres=help", "--gres=help", "NAME[:TYPE]"),
        ("--mem=1 --mem-per-gpu=1", "--mem-per-gpu=1", "exclude each other"),
        ("--exclusive --share", "--share", "exclude each other"),
        ("-N 4-2", "-N 4-2", "below the minimum"),
        ("-C 'a&(b'", "-C 'a&(b'", "never closed"),
        ("-d afterokay:1", "-d afterokay:1", "afterok"),
        ("--begin=25:00", "--begin=25:00", "hour"),
        ("-J a\0", "\0", "NUL"),
        ("-w n[1-999999999]", "-w n[1-999999999]", "limit"),
        ("-x a[1-999]b[1-999]", "-x a[1-999]b[1-999]", "limit"),
        ("-a 0-999999999", "-a 0-999999999", "limit"),
        pytest.param("-C" + "(" * 5000, "-C" + "(" * 5000, "limit", id="deep"),
        pytest.param("-H " * MAX_LENGTH, "H", "limit", id="long"),
    ],
)
def test_errors_name_the_cause_and_the_place(text, place, words):
    with pytest.raises(SpecError) as raised:
        parse(text)
    assert words in raised.value.problem
    assert text[raised.value.start : raised.value.end] == place
    assert len(str(raised.value)) < 1000


def test_an_error_points_at_the_place_and_hides_exported_values():
    with pytest.raises(SpecError) as raised:
        parse("--export=KEY=hush\n-n x")
    assert str(raised.value).splitlines()[1:] == ["  --export=KEY=**** -n x", "                    ^^^^"]


def test_no_name_or_letter_is_in_the_table_twice():
    names = [name for each in OPTIONS for name in (each.name, each.short, *each.aliases, *each.dialect_names) if name]
    assert len(names) == len(set(names))

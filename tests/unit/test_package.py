"""The package as a stand-in for the stock one."""

import pickle

import pytest
from support.jobs import output_of, python

import pydrmaa_slurm


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_every_name_of_the_stock_package_is_there_with_its_value(stock):
    assert set(stock.__all__) <= set(pydrmaa_slurm.__all__) <= set(dir(pydrmaa_slurm))
    for name in stock.__all__:
        ours, theirs = getattr(pydrmaa_slurm, name), getattr(stock, name)
        if isinstance(theirs, type):
            assert public(theirs) <= public(ours), name
            assert {base.__name__ for base in theirs.__mro__} == {base.__name__ for base in ours.__mro__}
        elif not callable(theirs):
            assert ours == theirs == getattr(pydrmaa_slurm.const, name), name
    assert pydrmaa_slurm.JobInfo._fields == stock.JobInfo._fields


@pytest.mark.parametrize("code", range(1, 24))
def test_error_codes_agree_with_the_stock_package_and_survive_pickling(stock, code):
    with pytest.raises(stock.errors.DrmaaException) as raised:
        stock.errors.error_check(code)
    error = getattr(pydrmaa_slurm.errors, raised.type.__name__)("why")
    assert pickle.loads(pickle.dumps(error)).args == (f"code {code}: why",)


def test_importing_loads_no_backend_and_not_the_stock_package():
    heavy = "{'drmaa', 'lark', 'subprocess', 'pydrmaa_slurm.backends'}"
    assert output_of(python(f"import sys, pydrmaa_slurm; print({heavy} & sys.modules.keys())")) == "set()"

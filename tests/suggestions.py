"""Switching suggestions in tests, on a `Company` or an `Office`."""

from metamend_core.suggestions import Kind, Switch
from metamend_core.tasks import basis_of
from metamend_core.usecases import switching


async def switch_on(company, *kinds, domain=""):
    for kind in kinds or Kind:
        await company.write(switching.switch_on, None, Switch(Kind(kind), domain))
    await switching.sweep(company.runner)
    return await waiting(company)


async def waiting(company):
    tasks = await company.read(lambda cx: cx.db.tasks.after(0, 100_000, waiting=True))
    return [task for task in tasks if basis_of(task)]


async def swept(company):
    await switching.sweep(company.runner)
    return await waiting(company)


def described(**columns):
    return {name: {"description": text} if text else {} for name, text in columns.items()}

"""Running campaigns in tests, on a `Company` or an `Office`."""

from msgspec.structs import replace

from metamend_core.campaigns import Scope
from metamend_core.usecases import campaigning, catalog, enrol, workload
from tests.company import table


def schemas(count, size, owner="team:sales"):
    return [table(f"dw.s{s}.t{t:03}", owners=[owner]) for s in range(count) for t in range(size)]


async def start(company, missing="tier", *, due=None, name="", **scope):
    plan = await company.read(campaigning.make_plan, missing, Scope(**scope), due, name)
    campaign, _ = await company.write(campaigning.start, None, plan)
    await enrol.sweep(company.runner)
    return campaign.id


async def steer(company, campaign_id, state):
    await company.write(campaigning.steer, None, campaign_id, state)
    await enrol.sweep(company.runner)


async def progress(company, campaign_id):
    found = await company.read(lambda cx: campaigning.standing(cx, cx.db.campaigns.get(campaign_id)))
    return found.progress


async def asked(company, person):
    """The names of the assets that this person's digest would ask about."""

    def look(cx):
        tasks = cx.db.tasks.several([ask.task_id for ask in workload.asks_of(cx, person.handle)])
        return sorted(task.asset for task in tasks)

    return await company.read(look)


async def reimport(company, name, *, gone=False, **values):
    """Changes an asset as an import does. None removes a value."""

    def change(cx):
        [before] = cx.db.assets.named([name], lock=True)
        document = {key: value for key, value in (before.document | values).items() if value is not None}
        catalog.take_in(cx, [], [(before, replace(before, document=document, gone=gone))], by="file")

    await company.write(change)

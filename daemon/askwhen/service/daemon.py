"""Starts, reloads and stops the parts of the running daemon."""

import asyncio

import structlog

from askwhen.config.load import Config, load_config
from askwhen.engine.engine import Engine
from askwhen.errors import InputError
from askwhen.service.access import read_or_make_token
from askwhen.service.connect import client_options
from askwhen.service.http import serve_http
from askwhen.service.logs import configure_logs
from askwhen.service.notify import Notifier
from askwhen.service.worker import Worker

_NEED_A_RESTART = ("mqtt", "http", "instance", "state_dir", "clock")

log = structlog.get_logger()


class Daemon:
    worker: Worker  # once running
    http_port: int
    token: str

    def __init__(self, config: Config, shadow: bool = False) -> None:
        self._config, self._shadow = config, shadow
        self._notifier = Notifier()
        self._stop, self._reload = asyncio.Event(), asyncio.Event()
        self.ready = asyncio.Event()  # set when first subscribed and caught up

    def stop(self) -> None:
        self._stop.set()

    def reload(self) -> None:
        self._reload.set()

    async def run(self) -> None:
        settings = self._config.settings
        client_options(settings.mqtt)  # a bad certificate file stops the start, not each attempt to connect
        self.worker = worker = Worker(self._config, self._shadow, self._notifier)
        worker.ready = self.ready
        database = worker.pipeline.store.database
        try:
            self.token = read_or_make_token(settings.http, database.folder)
            self._took_config()
            async with serve_http(worker, settings.http, self.token) as self.http_port:
                log.info(
                    "started",
                    http=f"{settings.http.host}:{self.http_port}",
                    shadow=self._shadow,
                    state=str(database.folder),
                )
                # A broker that is down must not fail the unit's start: /readyz tells that apart.
                self._notifier.send("READY=1")
                await self._serve(worker)
        finally:
            database.close()
        log.info("stopped")

    async def _serve(self, worker: Worker) -> None:
        session = worker.session
        working = asyncio.create_task(worker.run())
        others = [
            asyncio.create_task(each) for each in (session.readings.run(), session.control.run(), self._reloads())
        ]
        stopped = asyncio.create_task(self._stop.wait())
        try:
            done, _ = await asyncio.wait([working, stopped, *others], return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
            self._notifier.send("STOPPING=1")
            worker.stop()
            await working
            await session.say_goodbye()
            if not worker.pipeline.stuck:
                await worker.cycle(tidy=True, closing=True)
        finally:
            for task in (working, stopped, *others):
                task.cancel()
            await asyncio.gather(working, stopped, *others, return_exceptions=True)

    async def _reloads(self) -> None:
        while await self._reload.wait():
            self._reload.clear()
            self._notifier.reloading()
            try:
                await self._reload_config()
            except (InputError, OSError) as error:
                self.worker.metrics.reload_ok.set(0)
                log.error("the config was not reloaded; the old one stays in force", error=str(error))
            self._notifier.send("READY=1")

    async def _reload_config(self) -> None:
        worker, old = self.worker, self._config
        if old.path is None:
            raise InputError("this config did not come from a file")
        config = await asyncio.to_thread(load_config, old.path)
        if changed := [key for key in _NEED_A_RESTART if getattr(config.settings, key) != getattr(old.settings, key)]:
            raise InputError(f"{old.path}: {', '.join(changed)} changed; that needs a restart")
        engine = await asyncio.to_thread(Engine, config.site, worker.pipeline.store.secret, True)
        if worker.pipeline.stuck:
            raise InputError("the state cannot be written; reload once the disk has room")
        subscriptions = worker.pipeline.decoder.reading_subscriptions
        worker.pipeline.reload(config, engine)
        self._config = config
        self._took_config()
        worker.metrics.reload_ok.set(1)
        worker.wake()
        if worker.pipeline.decoder.reading_subscriptions != subscriptions:
            worker.session.readings.subscribe_again()
        if config.settings.log != old.settings.log:
            configure_logs(config.settings.log.level)
        log.info("reloaded", config=str(old.path))

    def _took_config(self) -> None:
        self.worker.metrics.start_series(self.worker.pipeline.engine)
        for loss in self.worker.pipeline.losses:
            log.warning("the config has changed, and not everything could be kept", lost=loss)

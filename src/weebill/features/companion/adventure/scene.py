"""The stage: scenery that scrolls, the pet, and whatever it meets."""

from weebill.core.views import Line, Span
from weebill.features.companion import sprites
from weebill.features.companion.adventure.rules import Hero, StepEvent
from weebill.features.companion.adventure.world import Badge, World
from weebill.features.companion.canvas import Canvas
from weebill.features.companion.genes import Genes
from weebill.features.companion.state import Game

HEIGHT, SKY = 10, 3
_FLOOR = HEIGHT - 1
_PROPS = {"chest": ("chest", "#d9a400"), "camp": ("camp", "#f0642d"), "sight": ("sign", "#b5834f")}
_LUNGE = (2, 5, 3, 1)  # Columns forward, tick by tick. The blow lands on the second.
_MISSILES = {"water": "~o~O", "fire": "-=}*", "leaf": "-%-%", "stone": ".oO@", "spark": "/\\/*"}


def medal(badge: Badge | None, style: str) -> list[Line]:
    rows = [" \\ / ", ".-^-.", f"|{badge.emblem if badge else '?':^3}|", "`---'"]
    return [[Span(row, style)] for row in rows]


class Scene:
    """Draws one frame of the adventure's animation."""

    def __init__(self, genes: Genes, hero: Hero, world: World, ascii: bool) -> None:
        self._genes, self._hero, self._world, self._ascii = genes, hero, world, ascii

    def draw(self, game: Game, event: StepEvent, tick: int, scroll: int, width: int) -> list[Line]:
        """The picture `tick` ticks into the event, after `scroll` columns of walking."""
        canvas = Canvas(width, HEIGHT)
        place = self._world.place(game)
        tint = self._world.elements[place.element]
        sky = place.sky.splitlines()
        for y, row in enumerate(sky):
            canvas.text(0, y, _repeat(row.ljust(max(map(len, sky))), scroll // 3, width), f"dim {tint}")
        canvas.text(0, _FLOOR, _repeat(place.ground, scroll, width), tint)
        left = max(0, width // 2 - 22)
        right = min(left + 29, width - 15)
        sliding = max(0, 3 - tick) * (width - right) // 4
        if event.kind == "badge":
            self._machine(canvas, event, tick, right)
        elif event.fight:
            self._foe(canvas, game, event, tick, right + sliding if event.kind == "meet" else right)
        elif event.kind in _PROPS:
            name, style = _PROPS[event.kind]
            art = self._world.props[name]
            flicker = event.kind == "camp" and tick % 2
            _stand(
                canvas,
                right - 6 + sliding,
                art.translate(str.maketrans("()", ")(")) if flicker else art,
                style,
            )
        elif event.kind == "arrive":
            canvas.text(left + 18, 6, f"✦ {place.name} ✦"[: 3 * tick], f"bold {tint}")
        self._pet(canvas, event, tick, scroll, left)
        if event.kind == "hit" and event.big and tick < 4:
            missile = (_MISSILES[self._hero.element] * 9)[: min(5 + 4 * tick, right - left - sprites.WIDTH)]
            canvas.text(left + sprites.WIDTH, 6, missile, f"bold {self._world.elements[self._hero.element]}")
        if event.popup and tick >= (5 if event.kind == "badge" else 1):
            style = {"hurt": "bad", "hit": "warn", "faint": "dim", "meet": "warn"}.get(event.kind, "good")
            x = {"hit": right + 4, "badge": right + 9}.get(event.kind, left + 5)
            emphasis = "!" if event.big and event.kind in ("hit", "hurt") else ""
            canvas.text(
                min(x, width - 6),
                SKY,
                event.popup + emphasis,
                f"bold {style}",
            )
        return canvas.lines()

    def _pet(self, canvas: Canvas, event: StepEvent, tick: int, scroll: int, x: int) -> None:
        frame = 0
        eye = "o"
        hop = 0
        struck = event.kind == "hurt" and event.popup != "miss"
        match event.kind:
            case "walk":
                frame = scroll // 2 % 2
                eye = sprites.BLINK if scroll % 19 == 0 else "o"
            case "meet":
                eye = "O"
            case "hit":
                frame, eye = 2 if tick < 4 else 0, ">"
                if not event.big:
                    x += _lunge(tick)
            case "hurt" if 1 <= tick <= 3:
                eye = "x" if struck else "^"
                x -= tick % 2 if struck else 2
            case "faint" | "camp":
                eye = sprites.BLINK
            case "win" | "chest" | "badge" | "arrive" | "snack" if tick > 2:
                frame = tick // 2 % 3
                eye = "*" if event.big else "^"
                if not event.popup or event.kind == "badge":
                    hop = tick // 2 % 2
        lines = sprites.sprite(self._genes, frame, eye, self._ascii)
        if struck and tick in (1, 2):
            lines = [[Span(span.text, "bad") for span in line] for line in lines]
        canvas.put(x, _FLOOR - sprites.HEIGHT - hop, lines)

    def _foe(self, canvas: Canvas, game: Game, event: StepEvent, tick: int, x: int) -> None:
        assert event.fight
        foe = self._world.foe(game, event.fight.foe)
        art = foe.art
        style = self._world.elements[foe.element]
        if event.kind == "win":  # It crumbles to dust.
            dust = " " if tick > 5 else "*:."[tick // 2]
            grains = [" " if n % 6 < tick else dust for n in range(len(art))]
            art = "".join(c if c.isspace() else grain for c, grain in zip(art, grains, strict=True))
        elif event.kind == "hurt":
            x -= 2 * _lunge(tick)
        elif event.kind == "hit" and event.popup == "miss":
            x += _lunge(tick)
        elif event.kind == "hit" and (tick in (1, 2) or (tick and not event.fight.hp)):
            art = art.replace("o", "x")
            style = "bad"
            x += tick % 2
        _stand(canvas, x, art, style)

    def _machine(self, canvas: Canvas, event: StepEvent, tick: int, x: int) -> None:
        art = self._world.props["machine"]
        _stand(canvas, x - 4, art.swapcase() if tick < 5 and tick % 2 else art, "#e5534b")
        tier, badge = next((t, b) for t in self._world.tiers for b in t.badges if b.name == event.badge)
        if tick >= 5:
            canvas.put(x + 8, _FLOOR - 4, medal(badge, f"bold {tier.color}"))
            for n in range(2 if event.big else 0):
                canvas.text(x + 7 + 6 * n, 5 + (tick + n) % 3, "✦", tier.color)


def _lunge(tick: int) -> int:
    return _LUNGE[tick] if tick < len(_LUNGE) else 0


def _stand(canvas: Canvas, x: int, art: str, style: str) -> None:
    rows = art.splitlines()
    canvas.put(x, _FLOOR - len(rows), [[Span(row, style)] for row in rows])


def _repeat(pattern: str, start: int, width: int) -> str:
    return (pattern * (width // len(pattern) + 2))[start % len(pattern) :][:width]

"""The game's rules. `step` and `draw` are pure: all chance comes from the generator state inside the game."""

from copy import deepcopy
from typing import Literal, get_args

from msgspec import Struct

from weebill.features.companion.adventure.world import Foe, World
from weebill.features.companion.dice import Dice
from weebill.features.companion.state import Fight, Game, Gear, Stat

STATS: tuple[Stat, ...] = get_args(Stat)
ROAD = 40  # Paces from the start of a place to its boss.
MAX_SNACKS, SPECIAL_EVERY, RARE_BADGE_EVERY = 3, 3, 10
STRONG, WEAK, GRIT = 1.3, 0.85, 0.25
_TRAITS: dict[Stat, str] = {
    "HP": "Wisdom",
    "ATK": "Debugging",
    "DEF": "Patience",
    "SPD": "Snark",
    "LCK": "Chaos",
}
_ENCOUNTERS = {"foe": 46, "chest": 24, "sight": 12, "camp": 10, "machine": 8}
Kind = Literal[
    "walk", "sight", "chest", "camp", "badge", "arrive", "meet", "hit", "hurt", "snack", "win", "faint"
]  # fmt: skip


class Hero(Struct, frozen=True):
    """What the rules need to know of the pet."""

    name: str
    element: str
    move: str
    traits: dict[str, int]


class StepEvent(Struct, frozen=True):
    """What happened in one step, for the screen to animate."""

    kind: Kind
    text: str = ""
    popup: str = ""  # A few characters that float over the scene.
    big: bool = False
    fight: Fight | None = None  # As it stood after this step, even if that ended it.
    badge: str = ""


def stats(game: Game, hero: Hero, world: World) -> dict[Stat, int]:
    points = {stat: 6 + hero.traits[_TRAITS[stat]] // 25 + game.level for stat in STATS}
    for stat, gear in game.gear.items():
        points[stat] += gear.bonus
    for bonus, tier in enumerate(world.tiers, 1):
        for badge in tier.badges:
            if badge.name in game.badges:
                points[badge.stat] += bonus
    return points | {"HP": points["HP"] * 5, "ATK": round(points["ATK"] * (1 + GRIT * game.grit))}


def foe_stats(foe: Foe, level: int) -> dict[Stat, int]:
    base, (hp, attack, speed) = 5 + level * 3 // 2, foe.build
    return {
        "HP": base * hp // 36,
        "ATK": base * attack // 100,
        "DEF": base,
        "SPD": base * speed // 100,
        "LCK": base // 2,
    }


def xp_needed(level: int) -> int:
    return 10 + 10 * level


def step(game: Game, hero: Hero, world: World) -> tuple[Game, StepEvent]:
    current = _Step(game, hero, world)
    return current.finish(current.fight_round(current.game.fight) if current.game.fight else current.walk())


def draw(game: Game, hero: Hero, world: World) -> tuple[Game, StepEvent]:
    """Spend a ticket on a badge."""
    if not game.tickets:
        return game, StepEvent("sight", "No tickets. Chests and bosses have them.")
    current = _Step(game, hero, world)
    return current.finish(current.draw())


class _Step:
    """One step, made on a copy."""

    def __init__(self, game: Game, hero: Hero, world: World) -> None:
        self.game = deepcopy(game)
        self.hero = hero
        self.world = world
        self.dice = Dice(game.dice)
        self.place = world.place(game)
        self.stats = stats(game, hero, world)

    def finish(self, event: StepEvent) -> tuple[Game, StepEvent]:
        self.game.dice = self.dice.state
        self.game.steps += 1
        return self.game, event

    def walk(self) -> StepEvent:
        game = self.game
        name = self.hero.name
        boss = len(self.place.foes) - 1
        if game.distance > ROAD:
            game.stage += 1
            game.distance = game.wounds = game.grit = 0
            place = self.world.place(game)
            return StepEvent("arrive", f"{place.name}! {place.arrival}", big=True)
        if game.distance == ROAD:
            return self.meet(boss)
        game.distance += 1
        game.wounds = max(0, game.wounds - self.stats["HP"] // 30)
        if game.distance % 3:
            return StepEvent("walk")
        # The last stop before a boss is always a rest.
        match "camp" if game.distance > ROAD - 3 else self.dice.weighted(_ENCOUNTERS):
            case "foe":
                return self.meet(self.dice.between(0, boss - 1))
            case "camp":
                healed = game.wounds
                game.wounds = 0
                return StepEvent(
                    "camp", f"{name} toasts a marshmallow and feels new.", f"+{healed}" if healed else ""
                )
            case "machine" if game.tickets:
                return self.draw()
            case "sight":
                return StepEvent("sight", self.dice.pick(self.place.sights))
        return self.chest()

    def chest(self) -> StepEvent:
        game, stat = self.game, self.dice.pick(STATS)
        lucky = self.dice.chance(_odds(self.stats["LCK"], 8 + 2 * game.level, 50))
        bonus = game.stage + self.dice.between(1, 2) + (2 if lucky else 0)
        gear = Gear(self.place.gear[STATS.index(stat)], bonus)
        if self.dice.chance(70) and (stat not in game.gear or gear.bonus > game.gear[stat].bonus):
            game.gear[stat] = gear
            return StepEvent("chest", f"A chest! Inside: {gear.name} +{gear.bonus}.", f"{stat} up", lucky)
        if game.snacks < MAX_SNACKS and not lucky:
            game.snacks += 1
            return StepEvent("chest", "A chest! Inside: a snack, barely expired.", "+snack")
        game.tickets += 1
        return StepEvent("chest", "A chest! Inside: a ticket.", "+ticket")

    def draw(self) -> StepEvent:
        game, tiers = self.game, self.world.tiers
        ranks = range(2 if game.plain_draws >= RARE_BADGE_EVERY - 1 else 0, len(tiers))
        rank = self.dice.weighted({rank: tiers[rank].share for rank in ranks})
        badge = self.dice.pick(tiers[rank].badges)
        game.tickets -= 1
        game.plain_draws = 0 if rank >= 2 else game.plain_draws + 1
        text = f"A ticket draws a {tiers[rank].name} badge: {badge.name}"
        if badge.name in game.badges:
            return StepEvent("badge", f"{text}, again. {self.gain_xp(5 * (rank + 1))}", badge=badge.name)
        game.badges.append(badge.name)
        return StepEvent("badge", f"{text}! {badge.stat} up.", "NEW!", True, badge=badge.name)

    def meet(self, number: int) -> StepEvent:
        game, foe = self.game, self.place.foes[number]
        level = 1 + 4 * game.stage + 3 * game.distance // ROAD
        theirs = foe_stats(foe, level)
        boss = foe is self.place.foes[-1]
        game.fight = Fight(number, level, theirs["HP"], self.stats["SPD"] - theirs["SPD"])
        text = f"The ground shakes. It is {foe.name}!" if boss else f"A {foe.name} blocks the way."
        return StepEvent("meet", text, "!", boss, game.fight)

    def fight_round(self, fight: Fight) -> StepEvent:
        game = self.game
        hero = self.hero
        foe = self.world.foe(self.game, fight.foe)
        ours = self.stats
        theirs = foe_stats(foe, fight.level)
        if not fight.hp:
            return self.win(fight, foe)
        if game.wounds >= ours["HP"]:
            game.fight = None
            game.wounds = 0
            game.distance = max(0, game.distance - ROAD // 3)
            game.grit += 1
            text = f"{hero.name} retreats for a nap, and wakes up cross. {self.gain_xp(fight.level + 3)}"
            return StepEvent("faint", text, "zZz", fight=fight)
        # A blow costs the other's speed in lead, so blows fall in proportion to speed.
        if fight.lead < 0:
            fight.lead += ours["SPD"]
            damage, remark = self.attack(theirs, ours, foe.element, hero.element)
            game.wounds = min(ours["HP"], game.wounds + damage)
            text = f"{foe.name} hits for {damage}.{remark}" if damage else f"{hero.name} dodges."
            return StepEvent("hurt", text, f"-{damage}" if damage else "miss", "!" in remark, fight)
        fight.lead -= theirs["SPD"]
        if game.snacks and game.wounds > ours["HP"] * 0.7:
            healed = ours["HP"] // 2
            game.snacks -= 1
            game.wounds -= healed
            return StepEvent(
                "snack", f"{hero.name} stops for a snack. It is allowed.", f"+{healed}", fight=fight
            )
        fight.blows += 1
        special = fight.blows % SPECIAL_EVERY == 0
        damage, remark = self.attack(ours, theirs, hero.element, foe.element, 1.8 if special else 1)
        fight.hp = max(0, fight.hp - damage)
        verb = f"uses {hero.move}" if special else "hits"
        text = f"{hero.name} {verb} for {damage}.{remark}" if damage else f"{foe.name} slips aside."
        return StepEvent(
            "hit",
            text,
            f"-{damage}" if damage else "miss",
            bool(damage) and (special or "!" in remark),
            fight,
        )

    def attack(
        self, attacker: dict[Stat, int], defender: dict[Stat, int], element: str, other: str, power: float = 1
    ) -> tuple[int, str]:
        """The damage, and what to say of it."""
        if self.dice.chance(_odds(defender["SPD"], attacker["SPD"], 16)):
            return 0, ""
        remark = ""
        if self.world.beats(element, other):
            power = power * STRONG
            remark = f" {element.title()} beats {other}."
        elif self.world.beats(other, element):
            power *= WEAK
        if self.dice.chance(_odds(attacker["LCK"], defender["LCK"], 22)):
            power, remark = power * 2, f"{remark} Critical!"
        spread = 0.85 + 0.3 * self.dice.draw()
        return max(
            1, round(_odds(attacker["ATK"], defender["DEF"], 1.5 * attacker["ATK"]) * power * spread)
        ), remark

    def win(self, fight: Fight, foe: Foe) -> StepEvent:
        game = self.game
        boss = foe is self.place.foes[-1]
        level = self.game.level
        game.fight = None
        game.wins += 1
        text = f"{foe.name} is {self.dice.pick(('fixed', 'resolved', 'closed', 'deprecated'))}."
        text += f" {self.gain_xp((6 + 3 * fight.level) * (3 if boss else 1))}"
        if boss:
            game.tickets += 2
            game.distance = ROAD + 1
            text = f"{text} Two tickets!"
        return StepEvent(
            "win", text, "LEVEL UP!" if game.level > level else "", boss or game.level > level, fight
        )

    def gain_xp(self, xp: int) -> str:
        game = self.game
        game.xp += xp
        if game.xp < xp_needed(game.level):
            return f"+{xp} XP."
        game.xp -= xp_needed(game.level)
        game.level += 1
        game.wounds = 0
        return f"+{xp} XP, level {game.level}!"


def _odds(ours: int, theirs: int, most: float) -> float:
    """Half of `most` between equals, so that nothing runs away as the levels climb."""
    return most * ours / (ours + theirs)

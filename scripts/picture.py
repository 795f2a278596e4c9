"""Make docs/images/terminal.png: the real program on a pseudo-terminal, with a scripted model.

Run it from the checkout as `python -m scripts.picture`. It needs bubblewrap and the DejaVu fonts.
"""

import shutil
import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from benchmarks.common import WEEBILL, scratch, served
from tests.modelserver import ModelServer, Reply, call
from tests.terminal import Terminal

NAMES = ["default", "red", "green", "brown", "blue", "magenta", "cyan", "brightblue", "ground"]
DARK = ["d8dce4", "f0717a", "8fcf7a", "e5c07b", "5c9fe8", "c98be0", "56c2cc", "7db7ff", "16181d"]
LIGHT = ["24292f", "cf222e", "1a7f37", "9a6700", "0550ae", "8250df", "1b7c83", "218bff", "ffffff"]
SHOP = Path(__file__).parent.parent / "examples/shop"
FIX = "round(subtotal * (100 - discount) / 100)"
ANSWER = "`total` took the discount as **cents**, where its callers mean percent. It now gives 1800."


def draw(screen, light=False, size=24):
    """A pyte screen as an image."""
    palette = dict(zip(NAMES, LIGHT if light else DARK, strict=True))
    faces = {(0, 0): "", (1, 0): "-Bold", (0, 1): "-Oblique", (1, 1): "-BoldOblique"}
    fonts = {}
    for key, face in faces.items():
        try:
            fonts[key] = ImageFont.truetype(f"DejaVuSansMono{face}.ttf", size)
        except OSError:  # The slanted faces are a package of their own.
            fonts[key] = fonts[key[0], 0]
    braille = ImageFont.truetype("DejaVuSans.ttf", size)
    width, height, margin = round(fonts[0, 0].getlength("x")), round(size * 1.2), size

    def color(name):
        return tuple(bytes.fromhex(palette.get(name, name)))

    image = Image.new(
        "RGB", (screen.columns * width + 2 * margin, screen.lines * height + 2 * margin), color("ground")
    )
    pen = ImageDraw.Draw(image)
    for y in range(screen.lines):
        for x in range(screen.columns):
            cell, left, top = screen.buffer[y][x], margin + x * width, margin + y * height
            ink, ground = color(cell.fg), color("ground" if cell.bg == "default" else cell.bg)
            if cell.blink:
                ink = tuple(round(a * 0.6 + b * 0.4) for a, b in zip(ink, ground, strict=True))
            if (x, y) == (screen.cursor.x, screen.cursor.y) and not screen.cursor.hidden:
                ink, ground = ground, color("default")
            if ground != color("ground"):
                pen.rectangle((left, top, left + width - 1, top + height - 1), ground)
            if half := {"█": (0, height), "▀": (0, height // 2), "▄": (height // 2, height)}.get(cell.data):
                pen.rectangle((left, top + half[0], left + width - 1, top + half[1] - 1), ink)
                continue
            font = braille if "⠀" <= cell.data <= "⣿" else fonts[cell.bold, cell.italics]
            pen.text((left, top), cell.data, ink, font)
            if cell.underscore:
                pen.line((left, top + height - 3, left + width, top + height - 3), ink)
    return image


def main(target):
    with scratch() as (_, env), ModelServer() as server:
        shop = shutil.copytree(SHOP, Path(env["HOME"], "shop"))
        server.script(
            call("Bash", command="python3 -m unittest 2>&1 | grep Error"),
            call("Read", file_path="cart.py"),
            call("Edit", file_path="cart.py", old_string="subtotal - discount", new_string=FIX),
            Reply(ANSWER),
        )
        env = served(env, server) | {"COLORTERM": "truecolor", "WEEBILL_THEME": "dark"}
        terminal = Terminal([WEEBILL, "--mode=auto", "--until=python3 -m unittest"], shop, env, 104, 40)
        try:
            terminal.idle()
            terminal.enter("The discount test fails. Find out why and fix it.")
            terminal.wait("This turn")
            terminal.idle()
            terminal.screen.lines = len(terminal.visible.rstrip().splitlines())  # Leave out the empty rows.
            draw(terminal.screen).quantize(128).save(target, optimize=True)
        finally:
            terminal.close()
    print(target)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "docs/images/terminal.png")

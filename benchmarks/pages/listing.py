"""The product listing's data: the backends' replies, and the page that they must become."""

import html
import random
import re
import struct
from pathlib import Path

TEMPLATES = Path(__file__).resolve().parent / "templates"
CALLS = 5
SHELVES = 80  # Pages take five in turn, so that no two in a row have the same text.
QUERY = "green tea"

WORDS = """
    a an and the of with from for in on that is our its but or after before by each every very
    leaf leaves bud tips garden estate mountain valley spring autumn summer harvest flush morning
    evening cup pot kettle water minutes infusion aroma finish body colour liquor notes hint taste
    green black white oolong smoked roasted steamed rolled dried aged picked blended scented grown
    sweet bitter bright mellow brisk malty floral grassy nutty creamy delicate strong smooth rich
    honey apricot jasmine bergamot ginger cocoa peach citrus vanilla cinnamon orchid chestnut pine
    Assam Darjeeling Yunnan Uji Fujian Ceylon Nilgiri Taiwan Kenya Nepal Shizuoka Anhui Kagoshima
    family small organic rare classic gentle cold iced milk sugar lemon breakfast afternoon gift tin
    pouch loose whole broken golden silver needle pearl dragon cloud mist high old wild first second
    & café grower's "reserve" crème""".split()


def shelves(products):
    """SHELVES of (title, [product]), the same in every run."""
    rng = random.Random(1)

    def words(count):
        return " ".join(rng.choices(WORDS, k=count)).capitalize()

    def product():
        return {"sku": f"{rng.randrange(16**8):08x}", "name": words(rng.randint(2, 4)),
                "description": words(rng.randint(12, 18)) + ".",
                "price": f"${rng.randint(3, 80)}.{rng.randrange(100):02}",
                "reviews": rng.randint(1, 2000)}

    return [(words(2), [product() for _ in range(products)]) for _ in range(SHELVES)]


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def replies(products):
    """Each shelf as a framed gRPC message of listing.proto, for the responder's --replies."""
    framed = b""
    for title, items in shelves(products):
        message = b"\x0d" + struct.pack("<I", 1) + field(2, title)
        for item in items:
            message += field(3, b"".join(field(n, v) for n, v in enumerate(item.values(), 1)))
        framed += struct.pack(">BI", 0, len(message)) + message
    return framed


def first_page(products):
    """The text of a front end's first page, whose calls have the ids 1 to CALLS."""
    pieces = re.split(r"{%.*?%}", (TEMPLATES / "listing.html").read_text().strip())
    _, top, shelf_top, card, shelf_bottom, bottom = pieces

    def fill(piece, **values):
        return re.sub(r"{{ (?:\w+\.)?(\w+) }}", lambda m: html.escape(str(values[m[1]])), piece)

    page = fill(top.lstrip(), query=QUERY)
    for title, items in shelves(products)[1:CALLS + 1]:
        page += fill(shelf_top, title=title) + "".join(fill(card, **i) for i in items) + shelf_bottom
    return page + bottom

import unittest

from cart import total


class Cart(unittest.TestCase):
    def test_discount(self) -> None:
        self.assertEqual(total([1500, 500], discount=10), 1800)

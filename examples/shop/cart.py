def total(prices: list[int], discount: int = 0) -> int:
    """The sum in cents, less a discount in percent."""
    subtotal = sum(prices)
    return subtotal - discount

from checkout.orders import price

assert price(1000, "welcome") == 900

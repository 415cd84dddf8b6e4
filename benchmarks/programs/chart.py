"""A NumPy simulation, drawn with matplotlib."""

import matplotlib.pyplot as plt
import numpy as np

random = np.random.default_rng(0)
moves = random.normal(0.0005, 0.01, (250, 1000))
prices = 100 * np.exp(moves.cumsum(axis=0))
low, middle, high = np.percentile(prices, [5, 50, 95], axis=1)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4))
left.plot(middle)
left.fill_between(range(250), low, high, alpha=0.3)
left.set_title("Price")
right.hist(prices[-1], bins=40)
right.set_title("After a year")
figure.savefig("prices.png")
print(f"{low[-1]:.1f} to {high[-1]:.1f}")

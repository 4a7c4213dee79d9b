"""The peers' side of the simulations, written with broadcasting and slices. physics.lua has Tycho's."""

SOFTENING = 0.01


def forces(prepare):
    def between(p, m):
        d = p.unsqueeze(0) - p.unsqueeze(1)
        r2 = (d * d).sum(-1, keepdim=True) + SOFTENING
        return (d * (m * r2**-1.5)).sum(1)

    def set_up(torch, positions, weights):
        step, masses = prepare(torch, between), weights.abs()
        return lambda _: step(positions, masses)

    return set_up


def laplacian(u):
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1]


def stencil(prepare):
    def set_up(torch, grid):
        step = prepare(torch, laplacian)
        return lambda _: step(grid)

    return set_up


def stencil_into(prepare):
    def assign(u, v):
        v[1:-1, 1:-1] = laplacian(u)

    def set_up(torch, grid, target):
        step = prepare(torch, assign)
        return lambda _: step(grid, target) or target

    return set_up

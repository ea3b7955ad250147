"""Every model straight from its equations: explicit loops and torch's stock layers.

Each function reads the weights of one of our models, and shares none of its forward code.
"""

import torch
from torch import nn, relu
from torch.nn.functional import batch_norm, conv2d, max_pool2d


def norm(x, layer):
    return batch_norm(x, None, None, layer.weight, layer.bias, training=True)


def stem(model, x, pools):
    convs = [layer for layer in model.stem if isinstance(layer, nn.Conv2d)]
    norms = [layer for layer in model.stem if isinstance(layer, nn.BatchNorm2d)]
    for number, (conv, bn) in enumerate(zip(convs, norms, strict=True), start=1):
        x = relu(norm(conv2d(x, conv.weight, padding=1), bn))
        x = max_pool2d(x, 2) if number in pools else x
    return x


def pooling_classifier(model, x):
    (conv, bn), (hidden, bn2, _, out) = model.classifier.project, model.classifier.decide
    pooled = relu(norm(conv2d(x, conv.weight), bn)).amax((2, 3))
    return out(relu(norm(pooled @ hidden.weight.T, bn2)))


def mlp(model, x):
    return model.classifier[2](relu(model.classifier[0](x)))


def coords(x):
    n = x.shape[-1]
    line = torch.tensor([2 * i / (n - 1) - 1 for i in range(n)], dtype=x.dtype)
    both = torch.stack([line[:, None].expand(n, n), line[None, :].expand(n, n)])
    return torch.cat([x, both.expand(len(x), 2, n, n)], 1)


def encode(model, questions, kind):
    directions = model.encoder.directions
    width, inputs = directions[0].weight_hh.shape[1], directions[0].weight_ih.shape[1]
    stock = nn.LSTM if "lstm" in kind else nn.GRU
    layer = stock(inputs, width, batch_first=True, bidirectional=kind.startswith("bi")).double()
    weights = {
        f"{name}_l0{suffix}": tensor
        for direction, suffix in zip(directions, ("", "_reverse"), strict=False)
        for name, tensor in direction.named_parameters()
    }
    words = model.encoder.embedding.weight[questions]
    states, last = torch.func.functional_call(layer, weights, (words,), strict=True)
    return states, torch.cat(list(last[0] if "lstm" in kind else last), 1)


def residual(module, word, left, right):
    w3, b3, w2, b2, w1, b1 = (table[word] for table in module.tables)
    width = len(left)
    w1, w2 = (w.view(3, 3, width, width).permute(3, 2, 0, 1) for w in (w1, w2))
    s = relu(conv2d(torch.cat([left, right]), w3.T[:, :, None, None], b3[0]))
    return relu(s + conv2d(relu(conv2d(s, w2, b2[0], padding=1)), w1, b1[0], padding=1))


def find(module, gamma, left, right):
    return relu(module.conv(gamma[:, None, None] * relu(module.join(torch.cat([left, right])))))


def modules(model, features, questions, layout, kind):
    outputs = []
    for h, question in zip(features, questions, strict=True):
        x, r, y = question
        gammas, f, zero = [x, y, r], residual if kind == "residual" else find, torch.zeros_like(h)
        if kind != "residual":
            e = model.module.embedding.weight
            gammas = [e[x], e[y], e[r]]
        if kind == "attention":
            gammas = [row.softmax(0) @ e[question] for row in model.attention_logits]
        m1 = f(model.module, gammas[0], h, zero)
        second = {"tree": (h, zero), "chain": (m1, zero), "shortcut": (m1, h)}[layout]
        m2 = f(model.module, gammas[1], *second)
        third = {"tree": (m1, m2), "chain": (m2, zero), "shortcut": (m2, h)}[layout]
        outputs.append(f(model.module, gammas[2], *third))
    return pooling_classifier(model, torch.stack(outputs))


def film(model, h, questions, options):
    chunks = iter(
        model.modulation(encode(model, questions, options["encoder"])[1]).split(h.shape[1], 1)
    )
    for block in model.blocks:
        gamma, beta = 1 + next(chunks)[:, :, None, None], next(chunks)[:, :, None, None]
        u = relu(block.project(coords(h)))
        h = u + relu(gamma * batch_norm(block.conv(u), None, None, training=True) + beta)
    return pooling_classifier(model, coords(h))


def relnet(model, h, questions, options):
    sums = []
    for picture, q in zip(coords(h), encode(model, questions, options["encoder"])[1], strict=True):
        cells = picture.flatten(1).T
        x = torch.stack([torch.cat([a, b, q]) for a in cells for b in cells])
        for layer in (model.first, *model.rest):
            x = relu(layer(x)) if options["g"] == "relu" else layer(x)
        sums.append(x.sum(0))
    return mlp(model, torch.stack(sums))


def mac(model, h, questions, options):
    outputs, d, unit = [], options["dim"], model.control
    for picture, words, q in zip(h, *encode(model, questions, "bilstm"), strict=True):
        knowledge, m = picture.flatten(1).T, model.first_memory
        for i in range(options["cells"]):
            if options["control"] == "hard-coded":
                control = words[0] if i < options["cells"] / 2 else words[2]
            else:
                own = slice(i * d, (i + 1) * d)
                query = unit.weight[own] @ torch.tanh(unit.shared(q)) + unit.bias[own]
                control = unit.score(words * query)[:, 0].softmax(0) @ words
            k = model.read_knowledge(knowledge)
            joined = relu(model.read_join(torch.cat([model.read_memory(m) * k, k], 1)))
            r = model.read_score(relu(joined * control))[:, 0].softmax(0) @ knowledge
            m = model.write(torch.cat([r, m]))
        outputs.append(torch.cat([m, model.question(q)]))
    return mlp(model, torch.stack(outputs))


def transformer(model, h, questions, options):
    def layer_norm(t, layer):
        spread = (t.var(1, correction=0, keepdim=True) + 1e-5).sqrt()
        return (t - t.mean(1, keepdim=True)) / spread * layer.weight + layer.bias

    outputs = []
    for picture, question in zip(h, questions, strict=True):
        side = torch.linspace(-1, 1, picture.shape[1]).to(h.dtype)
        places = torch.cartesian_prod(side, side) @ model.cell_places.weight.T
        words = model.embedding.weight[question] + model.word_places
        t = torch.cat([words, picture.flatten(1).T + places])
        for block in model.blocks:
            unit = block.attention
            projected = layer_norm(t, block.norm) @ unit.in_proj_weight.T + unit.in_proj_bias
            heads = zip(*(x.chunk(options["heads"], 1) for x in projected.chunk(3, 1)), strict=True)
            mixed = [(q @ k.T / q.shape[1] ** 0.5).softmax(1) @ v for q, k, v in heads]
            t = t + unit.out_proj(torch.cat(mixed, 1))
            t = t + block.feed[3](relu(block.feed[1](layer_norm(t, block.feed[0]))))
        outputs.append(layer_norm(t, model.norm)[:3].flatten())
    return normed_mlp(model, torch.stack(outputs))


def normed_mlp(model, x):
    hidden, bn, _, out = model.classifier
    return out(relu(norm(x @ hidden.weight.T, bn)))


def vector_module(model, h, word, left, right):
    def modulated(unit, x):
        both = unit.film[2](
            relu(unit.film[0](torch.cat([model.embedding.weight[word], left, right])))
        )
        g, beta = both[: len(x), None, None], both[len(x) :, None, None]
        return conv2d(
            (2 * torch.tanh(g) + 1) * x + beta, unit.conv.weight, unit.conv.bias, padding=1
        )

    for block in model.blocks:
        h = relu(h + modulated(block.second, relu(modulated(block.first, h))))
    return h.amax((1, 2))


def vector_nmn(model, features, questions, layout):
    outputs = []
    for h, (x, r, y) in zip(features, questions, strict=True):
        zero = h.new_zeros(len(h))
        m1 = vector_module(model, h, x, zero, zero)
        m2 = vector_module(model, h, y, zero if layout == "tree" else m1, zero)
        outputs.append(vector_module(model, h, r, *((m1, m2) if layout == "tree" else (m2, zero))))
    return normed_mlp(model, torch.stack(outputs))


def logits(name, options, model, images, questions):
    family, _, kind = name.partition("-")
    located = name == "mac" or kind == "vector"
    h = stem(model, coords(images) if located else images, options["stem_pools"])
    if kind == "vector":
        return vector_nmn(model, h, questions, family)
    if name == "conv-lstm":
        q = encode(model, questions, options["encoder"])[1]
        return mlp(model, torch.cat([h.permute(0, 2, 3, 1).flatten(1), q], 1))
    if not kind:
        return globals()[name](model, h, questions, options)
    if family == "stochastic":
        tree, chain = (modules(model, h, questions, t, kind).softmax(1) for t in ("tree", "chain"))
        p = 1 / (1 + torch.exp(-model.tree_logit))
        return torch.log((1 - 1e-6) * (p * tree + (1 - p) * chain) + 1e-6)
    if family == "attention":
        return modules(model, h, questions, "tree", "attention")
    return modules(model, h, questions, family, kind)

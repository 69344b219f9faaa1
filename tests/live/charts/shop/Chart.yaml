apiVersion: v2
name: shop
description: A small chart with the objects that real charts have, for the tests of the CI gate.
version: 1.0.0

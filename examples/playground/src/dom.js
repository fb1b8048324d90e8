export const $ = (selector) => document.querySelector(selector);
export const $$ = (selector) => [...document.querySelectorAll(selector)];

/** A new copy of the element in a `<template>`. */
export const copyOf = (template) => $(template).content.firstElementChild.cloneNode(true);

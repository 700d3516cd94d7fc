export const one = 1

export function page(items, size) {
  const count = Math.floor(items.length / size)
  const last = items.slice(count * size)
  return { count, last }
}

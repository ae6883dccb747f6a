export default <template>
  <threadlift-discourse thread={{@outletArgs.model.id}}></threadlift-discourse>
</template>;
